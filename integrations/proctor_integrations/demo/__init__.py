"""The sample memory behind `proctor demo`, and the questions put to it."""
