"""The whole product under random faults, judged by its promises."""
