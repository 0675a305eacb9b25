from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
# For the repeats of the kernels' tests, on other variants and under the sanitizers.
settings.register_profile("brief", settings.get_profile("quick"), max_examples=20)
# For hunting: pytest --hypothesis-profile=thorough tests/kernels
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, max_examples=3000
)
settings.load_profile("quick")
