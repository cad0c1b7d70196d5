# demo and test need only Go and make. lint needs golangci-lint and buf; generate needs buf,
# protoc-gen-go and protoc-gen-go-grpc. .ci/run installs the versions that count.

# The release that "plyard version" prints. If empty, Go takes it from git.
VERSION ?=
# What "make dist" builds, and where.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= bin/dist
# More flags for "go test", such as -race.
TESTFLAGS ?=
# How long "make fuzz" gives each target.
FUZZTIME ?= 1m
# How long "make soak" runs the mixed drill on each size of cluster.
SOAK ?= 20m
# What "make bench" runs.
BENCHMARKS ?= latency launch memory failover schedule scale churn stress

.PHONY: build dist demo test system-test soak bench planted fuzz lint generate api-baseline

build:
	CGO_ENABLED=0 go build -ldflags '-X github.com/plyard/plyard/cmd/internal/cli.version=$(VERSION)' -o bin/plyard ./cmd/plyard

dist:
	VERSION='$(VERSION)' .ci/dist '$(DIST)' $(PLATFORMS)

demo: build
	@set -e; dir=$$(mktemp -d); \
	trap 'bin/plyard dev down --dir "$$dir" --purge && rm -rf "$$dir"' EXIT; \
	trap 'exit 130' HUP INT TERM; \
	export PLYARD_CONFIG="$$dir/client.yaml"; \
	echo '== Three replicas and three nodes'; \
	bin/plyard dev up --dir "$$dir"; \
	echo '== A job of six tasks'; \
	bin/plyard run -n 6 --file go.mod -- sh -c 'echo "task $$PLYARD_TASK_INDEX on $$PLYARD_NODE: $$(head -n 1 go.mod)"'; \
	echo '== The replicas agree'; \
	bin/plyard cluster check

test:
	go test $(TESTFLAGS) ./...

system-test:
	go test -tags system -timeout 20m $(TESTFLAGS) ./chaos/system/...

planted:
	CGO_ENABLED=0 go test -tags planted -timeout 0 -count 1 -v $(TESTFLAGS) ./chaos/planted

fuzz:
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzCommands ./fsm
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzParseSpec ./rpc/constraint
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzSnapshot ./fsm
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzDAG ./cmd/internal/cli/jobspec
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzFiles ./nm/internal/datadir
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzRecord ./nm/internal/datadir
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzOutput ./rpc/provider
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzYAML ./rm/queuefile
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzCapacityXML ./rm/queuefile
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzFairXML ./rm/queuefile
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzYarnSite ./rm/queuefile
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzNodeSite ./rm/queuefile
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzDrillFile ./chaos/drill
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzMappings ./cmd/internal/cli/yarn
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzCommandLine ./cmd/internal/cli/yarn
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzFrame ./nm/hadoop/ipc
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzHandshake ./nm/hadoop/ipc
	go test -run '^$$' -fuzztime $(FUZZTIME) $(TESTFLAGS) -fuzz FuzzTokens ./nm/hadoop

soak: build
	@set -e; for replicas in 3 5; do \
		for drill in $$(bin/plyard chaos list | awk 'NR > 1 && $$1 != "mixed" { print $$1 }'); do \
			bin/plyard chaos run $$drill --replicas $$replicas; \
		done; \
		bin/plyard chaos run mixed --replicas $$replicas --duration $(SOAK); \
	done
	bin/plyard chaos simulate --seeds 10000

bench: build
	@set -e; for name in $(BENCHMARKS); do echo "== $$name"; bin/plyard bench $$name; done

lint:
	golangci-lint run ./...
	go vet -tags system,crashpoints ./...
	go vet -C docs/examples/master
	cd rpc && buf lint

generate:
	cd rpc && buf generate

# Adds what is new to the baselines of docs/architecture.md#compatibility. Each is renewed only if nothing breaks it.
api-baseline:
	cd rpc && buf breaking --against released.binpb.gz && buf build --exclude-source-info --output released.binpb.gz
	go test -count 1 ./cmd/internal/cli -run Promised -promise
