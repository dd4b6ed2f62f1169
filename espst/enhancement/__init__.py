"""Speech enhancement: noise, training alone or jointly with a model, and scoring."""
