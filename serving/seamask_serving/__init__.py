"""What runs inside Triton, and the launcher that starts it."""

from seamask_serving import telemetry

telemetry.switch_off()
