"""Works out what TFRecord files hold, and what is wrong with them, with no manifest."""
