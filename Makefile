# `make help` lists the targets. MODULES="rmq-api rmq-dal" narrows lint, test, generate and tidy.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

MODULES ?= $(shell sed -n 's|^[[:space:]]*\./||p' go.work)
PACKAGES = $(MODULES:%=./%/...)
COMMANDS := ./rmq-cli/cmd/rmq ./rmq-service/cmd/rmq-service ./rmq-schedule/cmd/rmq-schedule ./rmq-cms/cmd/rmq-cms

# With no VERSION, a binary reports what Go recorded of the checkout.
VERSION ?=
BIN ?= bin
GO_BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-X github.com/reliable-message/rmq/rmq-runtime/version.release=$(VERSION)'

LINTER_VERSION := v2.15.0
LINTER := .tools/golangci-lint-$(LINTER_VERSION)/golangci-lint

TESTFLAGS ?=
FUZZTIME ?= 30s

.PHONY: help build generate check-generated lint fmt test test-faults fuzz tidy clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the four binaries into bin/, with no cgo
	$(GO_BUILD) -o '$(BIN)/' $(COMMANDS)

generate: ## Regenerate the Kitex code and the console's templates
	go generate $(PACKAGES)

check-generated: ## Fail if the generated code differs from what `make generate` writes
	scripts/check-generated.sh $(MODULES)

lint: $(LINTER) check-generated ## Run go vet and golangci-lint on all code and tests
	go vet $(PACKAGES)
	$(LINTER) run $(PACKAGES)

fmt: $(LINTER) ## Format the code as lint wants it
	$(LINTER) fmt $(MODULES)

# The race detector watches our code, and not two libraries that it would slow twentyfold: SQLite, which is
# translated C, and the password hash.
# A package that instantiates another's generic code must not be listed: its copy would cause false reports.
UNWATCHED := modernc.org/sqlite/lib golang.org/x/crypto/argon2 golang.org/x/crypto/blake2b
RACE := -race $(foreach package,$(UNWATCHED),'-gcflags=$(package)=-dwarf=false -race=false')
# No debugger reads these programs, and their stack traces need none of what this leaves out.
LEAN := -buildvcs=false -gcflags=all=-dwarf=false '-ldflags=-s -w'
TEST_BIN := $(CURDIR)/.run/test-programs
# These packages crash and fail over servers of their own, and run the deployments.
FAULT_TESTS := failure chaos brokers deploy discovery
# These run longest, so they start first, and the cores stay busy to the end.
LONG_TESTS = $(if $(filter rmq-e2e,$(MODULES)),$(addprefix ./rmq-e2e/,sdk service admin consumer console))
OTHER_TESTS = $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' $(PACKAGES) | grep -Fv $(FAULT_TESTS:%=-e /rmq-e2e/%) -e /rmq-e2e/bench)
TEST_TOOLS := gcc thrift-compiler python3-thrift chromium prometheus python3-pika python3-psycopg curl sqlite3 openssl zsh fish
# The tests yield to the servers that they share. Beyond -p, servertest.Admit decides how many run at once.
GO_TEST = GORACE=atexit_sleep_ms=0 RMQ_TEST_BIN='$(TEST_BIN)' scripts/servers.sh run -- \
	nice go test $(LEAN) $(RACE) -vet=off -p 4 -count=1 -timeout 40m $(TESTFLAGS)

test: .tools/conda-rabbitmq-server/installed $(if $(filter rmq-e2e,$(MODULES)),test-programs) ## Run the tests with the race detector, on private database and broker servers
	scripts/need.sh $(TEST_TOOLS)
	$(GO_TEST) $(LONG_TESTS) $(OTHER_TESTS)

test-faults: .tools/conda-rabbitmq-server/installed test-programs ## Run the other tests: chaos, failover, etcd, strict brokers and deployments
	scripts/need.sh $(TEST_TOOLS)
	$(GO_TEST) $(FAULT_TESTS:%=./rmq-e2e/%/...)

.PHONY: test-programs
test-programs:
	scripts/need.sh gcc
	GOGC=400 go build $(LEAN) -o '$(TEST_BIN)/' $(COMMANDS) ./examples/...
	GOGC=400 go build $(LEAN) $(RACE) -o '$(TEST_BIN)/race/' $(filter-out %/rmq-cms,$(COMMANDS))

.PHONY: bench
bench: build $(if $(findstring vitess,$(or $(ONLY),vitess)),.tools/vitess/installed) ## Measure speed on private servers; ONLY=headline,features picks groups, and ONLY=soak adds a 10-minute run
	RMQ_TEST_BIN="$(CURDIR)/bin" scripts/servers.sh run -- go test ./rmq-e2e/bench -benchtime 1x -timeout 2h \
		-bench "(?i)^Benchmark($$(tr , '|' <<<'$(or $(ONLY),.*)'))$$" $(if $(ONLY),,-skip Soak) $(BENCHFLAGS) | \
		grep --line-buffered -Ev '^(goos|goarch|pkg|Benchmark.*ns/op)'

fuzz: ## Run each fuzz test for FUZZTIME (30s)
	@grep -rHo --include '*_test.go' '^func Fuzz[A-Za-z0-9_]*' $(MODULES) | while IFS=': ' read -r file _ name; do \
		echo "$$name"; go test "./$$(dirname "$$file")" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME); \
	done

# A module's go.mod follows from those of the siblings that it imports, so they go first.
IMPORT_ORDER := rmq-api rmq-api/rmqetcd rmq-api/rmqpgx rmq-dal rmq-runtime rmq-service rmq-schedule rmq-cms rmq-cli
tidy: ## Tidy each module's go.mod
	for module in $(filter $(MODULES),$(IMPORT_ORDER)) $(filter-out $(IMPORT_ORDER),$(MODULES)); do (cd $$module && GOWORK=off go mod tidy); done

clean: ## Delete binaries and tools, and end the servers that scripts/servers.sh started here
	for dir in .run/servers*; do [[ ! -d $$dir ]] || scripts/servers.sh --dir "$$dir" clean; done
	rm -rf bin dist .tools

$(LINTER):
	GOWORK=off GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: install dist release check-install
install: BIN = $(or $(shell go env GOBIN),$(shell go env GOPATH | cut -d: -f1)/bin)
install: ## Build the four binaries into Go's bin folder, or into BIN=DIR
	$(GO_BUILD) -o '$(BIN)/' $(COMMANDS)

dist: ## Write an archive for each of PLATFORMS, and their checksums, to dist/
	VERSION='$(VERSION)' scripts/dist.sh $(PLATFORMS)

.PHONY: images check-images
images: dist ## Build the four images with buildah, from dist's binaries for Linux
	scripts/images.sh

check-images: images ## Look into the images and run them in a chroot, as root or under `buildah unshare`
	go test -count=1 -v -tags images -run '^TestImages' ./rmq-e2e/deploy

release: ## Commit and tag every module as VERSION=v1.2.3; nothing is pushed
	scripts/release.sh '$(VERSION)'

check-install: ## Try make install, make release, go install, go get and make dist on a temporary clone
	scripts/check-install.sh

.PHONY: demo examples
demo: ## Show a commit, a rollback, a crash and a retry; BROKER=rabbitmq adds a broker, STAY=1 leaves the console up
	$(GO_BUILD) -o bin/ ./rmq-cli/cmd/rmq
	$(GO_BUILD) -o bin/examples/ ./examples/demo
	@$(if $(filter rabbitmq,$(BROKER)),echo 'Starting a private RabbitMQ'; exec scripts/servers.sh run rabbitmq --,exec) \
		bin/examples/demo -rmq bin/rmq -broker '$(or $(BROKER),pull)' $(if $(filter-out 0,$(STAY)),-stay)

examples: ## Run the payment and mail examples end to end on a private RabbitMQ, and check their outcomes
	$(if $(RMQ_TEST_AMQP),,scripts/servers.sh run rabbitmq --) go test -count=1 -v -run '^Test(Payment|Mail)' ./rmq-e2e/examples

.PHONY: run
run: ## Start RMQ with its console, on SQLite in rmq-data/; RMQ_ variables change its settings
	$(GO_BUILD) -o bin/ ./rmq-cli/cmd/rmq
	@printf '\n  Console:  %s\n  Sign in:  %s\n  Stop:     Ctrl-C\n\n' 'http$(if $(RMQ_HTTP_TLS_CERT),s)://$(or $(RMQ_HTTP_ADDR),127.0.0.1:10081)' \
		'$(if $(RMQ_BOOTSTRAP_PASSWORD),as admin with RMQ_BOOTSTRAP_PASSWORD,$(if $(RMQ_BOOTSTRAP_TOKEN),with the API token in RMQ_BOOTSTRAP_TOKEN,as admin with the password in $(or $(RMQ_DATA),rmq-data)/credentials.json))'
	@exec bin/rmq serve

.PHONY: chaos
DATABASES ?= postgres,mysql,sqlite,patroni,galera
MESSAGES ?= 100000
FAULTS ?= 100
SEED ?= 1
chaos: $(if $(findstring patroni,$(DATABASES))$(findstring galera,$(DATABASES)),.tools/conda-rabbitmq-server/installed) $(if $(findstring vitess,$(DATABASES)),.tools/vitess/installed) ## Send MESSAGES (100000) through FAULTS (100) drawn from SEED, on each of DATABASES (postgres,mysql,sqlite,patroni,galera; or vitess)
	go test -count=1 -v -timeout 6h ./rmq-e2e/chaos -databases '$(DATABASES)' -messages $(MESSAGES) -faults $(FAULTS) -seed $(SEED) -only '$(ONLY)'

.PHONY: overload
overload: ## Flood the service for 20 s, stall its database, and purge 100,000 rows under traffic, on each database
	scripts/servers.sh run -- go test -count=1 -v -timeout 30m -parallel 1 -run 'Overload|Stalled|Purge' ./rmq-e2e/failure -flood 20s -rows 100000

# SERVERS=conda runs the tests on RabbitMQ 4 and MySQL from conda-forge, in place of the system's RabbitMQ and MariaDB.
ifeq ($(SERVERS),conda)
export RMQ_TEST_RABBITMQ_BIN := $(CURDIR)/.tools/conda-rabbitmq-server/bin
export RMQ_TEST_MYSQL_BIN := $(CURDIR)/.tools/conda-mysql-server/bin
unexport RMQ_TEST_AMQP RMQ_TEST_MYSQL
test test-faults chaos overload: .tools/conda-rabbitmq-server/installed .tools/conda-mysql-server/installed
else ifneq ($(SERVERS),)
$(error SERVERS can only be conda)
endif

VITESS_VERSION := v0.24.4
VITESS_PROGRAMS := $(addprefix vitess.io/vitess/go/cmd/,vtgate vttablet vtctld vtctldclient)
# These packages have tests that run on each kind of database.
VITESS_TESTS ?= ./rmq-dal/... $(addprefix ./rmq-service/internal/,access admin browse bulk receive) ./rmq-e2e/admin ./rmq-e2e/service
VITESS_TEST = env GORACE=atexit_sleep_ms=0 RMQ_TEST_BIN='$(TEST_BIN)' go test $(LEAN) $(RACE) -vet=off -count=1 -timeout 1h $(TESTFLAGS)

.PHONY: test-vitess
test-vitess: .tools/vitess/installed test-programs ## Run the store's tests on a private Vitess, and then crash and reshard others
	scripts/servers.sh run vitess postgres mysql rabbitmq -- $(VITESS_TEST) -p 1 -parallel 1 $(VITESS_TESTS)
	scripts/servers.sh run rabbitmq -- $(VITESS_TEST) -tags vitess ./rmq-e2e/vitess

.tools/vitess/installed:
	@command -v micromamba >/dev/null || { echo 'Installing MySQL from conda-forge needs micromamba: https://mamba.readthedocs.io' >&2; exit 1; }
	micromamba create -q -y -p '$(CURDIR)/$(@D)' -c conda-forge mysql-server=8.4 mysql-client=8.4
	cd '$(@D)' && export GOWORK=off CGO_ENABLED=0 && echo 'module tools' >go.mod && go get $(VITESS_PROGRAMS:%=%@$(VITESS_VERSION)) && \
		go build -gcflags=all=-dwarf=false '-ldflags=-s -w' -o bin/ $(VITESS_PROGRAMS)
	touch $@

.tools/conda-%/installed:
	@command -v micromamba >/dev/null || { echo 'Installing $* from conda-forge needs micromamba: https://mamba.readthedocs.io' >&2; exit 1; }
	micromamba create -q -y -p '$(CURDIR)/$(@D)' -c conda-forge '$*>=4'
	touch $@
