"""The notifier role: turns events into alerts, and delivers them to the channels."""
