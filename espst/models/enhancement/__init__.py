"""Speech enhancement, alone or in front of a recogniser or translator."""
