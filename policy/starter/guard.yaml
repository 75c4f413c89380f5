# "log" records what the built-in rules match, and blocks nothing.
# When `policyctl status --rules` shows no surprises, change it to "deny".
mode: log

# rules:
#   no-force-push:
#     program: git
#     args: [push, "--force|-f"]
#     reason: Open a pull request instead.
