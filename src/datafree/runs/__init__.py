"""Running the workflow: what reruns, who owns a folder, and how a failure is reported."""
