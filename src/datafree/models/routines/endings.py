"""Why the solution of a system of ODEs may end before its last time."""

MOST_STEPS = 20_000
MOST_FORCED_STEPS = 500_000  # each of a thousand pulses takes some hundreds

NO_END, SINGULAR, UNDEFINED, ABRUPT, TOO_LONG = range(5)
CAUSES = {
    SINGULAR: "a rate has no value, or falls from infinity too steeply to integrate, as 1/t does",
    UNDEFINED: "a rate stops being a finite number, as the root of a negative number does",
    ABRUPT: "a state changes too fast for any step, as it does at a pole",
    TOO_LONG: f"the solver has used up its {MOST_STEPS:,} steps, or {MOST_FORCED_STEPS:,} under"
    " a forcing, as it does on very many oscillations",
}
