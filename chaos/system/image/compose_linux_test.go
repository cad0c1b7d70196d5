//go:build system

// Package image_test builds the Dockerfile, and runs the Compose file on that image as the manual says.
package image_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

const deployDocs = "../../../docs/deploy"

var pageBlock = regexp.MustCompile("(?s)```sh\n(docker .*?)```")

func TestTheComposeFileRunsAClusterOnTheImage(t *testing.T) {
	e := newEngine(t)
	defer func() {
		if t.Failed() {
			t.Log(e.sh("docker compose logs --tail 30 2>&1 || true").Succeeds())
		}
	}()
	page := pageBlock.FindStringSubmatch(string(rig.Must(os.ReadFile(filepath.Join(deployDocs, "README.md")))))
	e.sh(page[1]).Succeeds()
	first := rig.JSON[struct{ Apps []struct{ ID string } }](e.plyard("app", "list", "--all", "-o", "json")).Apps[0].ID
	e.plyard("app", "wait", first).Succeeds()
	if said := e.plyard("logs", first).Succeeds(); strings.Count(said, "nobody\n") != 3 {
		t.Fatalf("the page's job printed:\n%s", said)
	}
	e.awaitWhole()
	e.plyard("run", "--", "cat", "/join/plyard.yaml").Exits(1, "Permission denied")

	// Every container is made anew, at another address. The task dies with its node's, and runs again.
	id := strings.TrimSpace(e.plyard("run", "--detach", "--", "sh", "-c", "echo began; until [ -e /go ]; do sleep 0.1; done").Succeeds())
	rig.Eventually(t, "the task runs", func() bool { return e.plyard("logs", id).Succeeds() != "" })
	e.sh("docker compose down; docker compose up --detach; for node in node-1 node-2; do docker compose exec $node touch /go; done").Succeeds()
	e.plyard("app", "wait", id).Succeeds()
	e.awaitWhole()
	e.plyard("cluster", "check").Succeeds()

	e.sh("docker compose run --rm --no-deps -e RENEW=1 tokens").Succeeds()
	rig.Eventually(t, "each role has had a token at the first start, and one since", func() bool {
		return strings.Count(e.plyard("cluster", "events").Succeeds(), "TOKEN_CREATED") == 4
	})

	e.sh("docker compose restart prometheus").Succeeds() // Or it would take half a minute to look for daemons again.
	rig.Eventually(t, "Prometheus scrapes five daemons", func() bool {
		query := e.sh(`promtool query instant http://127.0.0.1:9090 'sum(up)'`)
		return query.Status() == 0 && strings.Contains(query.Stdout(), "=> 5 @")
	})
}

func (e engine) awaitWhole() {
	e.t.Helper()
	rig.Eventually(e.t, "three replicas vote and two nodes are connected", func() bool {
		status := e.plyard("cluster", "status", "-o", "json")
		return status.Status() == 0 && strings.Contains(status.Stdout(), `"failureTolerance": 1`) &&
			strings.Count(e.plyard("node", "list", "-o", "json").Succeeds(), `"connected": true`) == 2
	})
}
