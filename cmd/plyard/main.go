// Plyard shares a cluster's machines among applications. This one program is its client, its
// daemons and its built-in masters; "plyard help" lists them.
package main

import (
	"os"

	"github.com/plyard/plyard/cmd/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
