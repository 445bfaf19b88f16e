from .job.user_code import Reject as Reject
