from hashlayer._cli import main
from hashlayer._cli.stopping import leave

if __name__ == "__main__":
    leave(main())
