"""What a band measures: responses, lights, charts, and the rule that matches bands."""
