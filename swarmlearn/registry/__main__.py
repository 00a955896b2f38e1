"""Print every component with its options and origin."""

from swarmlearn.registry import describe

if __name__ == "__main__":
    print(describe())
