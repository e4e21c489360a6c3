"""The two reports, apart from the other steps so that editing a page reruns nothing else."""
