"""`Dataset.preprocessor`: `choices` says what becomes of each input, and `model` builds that."""
