"""The stages of a build as Beam PTransforms.

chunks, listed = pipeline | List(job)
surveyed, census = chunks | Survey(job)
inferred = census | Infer(job, listed)
"""

from .execution import graph
from .execution.ptransforms import stage_class

List = stage_class("List", graph.list_stage)
Survey = stage_class("Survey", graph.survey_stage)
Join = stage_class("Join", graph.join_stage)
Transform = stage_class("Transform", graph.transform_stage)
Infer = stage_class("Infer", graph.infer_stage)
Admit = stage_class("Admit", graph.admit_stage)
Deduplicate = Sift = stage_class("Deduplicate", graph.deduplicate_stage)
Decide = stage_class("Decide", graph.decide_stage)
Encode = stage_class("Encode", graph.encode_stage)
Vocabulary = stage_class("Vocabulary", graph.vocabulary_stage)
Gate = stage_class("Gate", graph.gate_stage)
Assemble = stage_class("Assemble", graph.assemble_stage)


__all__ = [
    "Admit", "Assemble", "Decide", "Deduplicate", "Encode", "Gate", "Infer", "Join", "List",
    "Sift", "Survey", "Transform", "Vocabulary",
]  # fmt: skip
