"""`python -m proctor_integrations.cli`, the same as `proctor`."""

from proctor_integrations.cli import main

if __name__ == "__main__":
    main()
