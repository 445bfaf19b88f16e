"""Features of Examples that were read from TFRecord files, which keep their keys and values.

Each comes as a list in every record. Only Decide, with all of them in view, can say that it is a
scalar, text or an image; and whatever it says, the stored bytes are the same.
"""
