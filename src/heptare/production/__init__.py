"""Users' real jobs: the plugin's plan and arms file, its spool, the survey and the report."""
