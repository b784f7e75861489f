"""The settings of this course."""

course_id = "my-course"
timezone = "UTC"  # due dates are read in this zone, for example "Europe/Berlin"

assignments = {
    "weight_penalty": {
        # "due": "2027-02-03 23:59",
        # "extensions": {"ada": "2027-02-06 23:59"},
    },
}

# late = {"grace_minutes": 15, "percent_per_day": 10, "max_percent": 50}
# slip_days = 3
# drop_lowest = 1

limits = {"cpu_seconds": 3, "wall_seconds": 10, "memory_mb": 1024}

exchange = "exchange"  # students fetch and submit here, so they must be able to reach it
work_dir = "grading"  # nbgrader's folders and gradebook.db, for the owner's eyes only
