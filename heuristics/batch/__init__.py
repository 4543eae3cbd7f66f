"""The online simulator of `batch`, its queues and power policies, and the planner."""
