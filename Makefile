# Each target sets up what it needs, given Go and make. `make help` lists them.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
IMAGE ?= localhost/zedkube:latest
FUZZTIME ?= 20s
SOAKTIME ?= 5m
# The last release, whose API in pkg/ must keep working.
RELEASE ?= 03b46f0

export CGO_ENABLED = 0
# The lab runs this binary. Set ZEDKUBE to try another, such as an installed one.
ifndef ZEDKUBE
export ZEDKUBE = $(CURDIR)/bin/zedkube
AGENT = build
endif

BUILD = go build -ldflags "-s -w -X main.version=$(VERSION)"
SHARE = $(DESTDIR)$(PREFIX)/share
# The guard's tests need dbus-daemon, and Mender's its client. Where one cannot be had they are skipped, and say so.
WITH_TOOLS = PATH="$$PATH$$(for tool in dbus-daemon mender mender-artifact; do dir=$$(.ci/tool --dir $$tool) && printf :%s "$$dir"; done)"

.PHONY: build demo playground picture reference test unit e2e test-nodes test-ceph soak race alerts bench fuzz lint apidiff vuln \
	completions install uninstall dist image-files image-archive image clean help
# The lab and the compiler each use every core.
.NOTPARALLEL:

build: ## bin/zedkube
	$(BUILD) -o bin/zedkube ./cmd/zedkube

# The demo, the playground and the soak are built and then run: unlike `go run`, make then waits
# for them to stop their servers after Ctrl-C, and a signal to make reaches them.
demo: $(AGENT) ## play a reboot on a real control plane
	@go -C tests build -o ../bin/demo ./cmd/demo
	@cd tests && exec ../bin/demo

playground: $(AGENT) ## keep a site up to try zedkube on, until Ctrl-C; NODES=4 adds a worker
	@go -C tests build -o ../bin/playground ./cmd/playground
	@cd tests && exec ../bin/playground $(if $(NODES),-nodes $(NODES))

picture: $(AGENT) ## draw docs/demo.svg from a run of the demo
	@go -C tests build -o ../bin/demo ./cmd/demo
	@cd tests && exec ../bin/demo -svg ../docs/demo.svg

reference: ## write docs/reference, and the texts of zedkube explain, from the code
	go test ./cmd/zedkube -count=1 -run TestTheReferenceIsCurrent -update

test: unit e2e ## all tests

# The tools are set up first, since building one would use up a test's time.
unit: ## the tests that need no control plane
	@.ci/tool --dir promtool >/dev/null
	$(WITH_TOOLS) go test -timeout 30m ./...

e2e: $(AGENT) ## the end-to-end tests, in the lab
	@.ci/tool --dir helm >/dev/null
	go -C tests test -count=1 ./... -timeout 30m

# Built and then run, since `go test` would hold the output back and cannot pass Ctrl-C on to the clean-up.
test-nodes: ## the tests on real nodes in QEMU, as root; RUN picks some
	go -C tests test -c -tags nodes -o ../bin/nodes.test ./nodes
	@cd tests/nodes && RELEASE=$(RELEASE) exec ../../bin/nodes.test -test.v -test.timeout 60m -test.run '$(RUN)'

test-ceph: $(AGENT) ## a roll in the lab over a real Ceph, which it unpacks from Debian's packages
	go -C tests test -count=1 -v -tags ceph ./ceph -timeout 20m

soak: $(AGENT) ## random faults in the lab for SOAKTIME; SEED repeats a run
	@go -C tests build -o ../bin/soak ./cmd/soak
	@cd tests && exec ../bin/soak -length $(SOAKTIME) $(if $(SEED),-seed $(SEED)) $(SOAKFLAGS)

race: ## the unit tests under the race detector (needs a C compiler)
	$(WITH_TOOLS) CGO_ENABLED=1 go test -race -timeout 30m ./...

alerts: ## check and test the alert rules with promtool
	.ci/tool promtool check rules conf/alerts/rules.yaml
	.ci/tool promtool test rules conf/alerts/rules_test.yaml

bench: $(AGENT) ## compare with kubectl drain, and time the rules
	go -C tests run ./cmd/bench
	go -C tests run ./cmd/bench-queue
	go test -run '^$$' -bench . -benchmem ./internal/plan ./internal/host/image ./cmd/zedkube

fuzz: ## run each fuzz test for FUZZTIME
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' cmd internal pkg); do \
		for name in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\).*/\1/p' $$file); do \
			echo "$$name in $$file"; \
			go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) ./$$(dirname $$file); \
		done; \
	done

lint: ## go vet and golangci-lint, on both modules
	go vet ./...
	go -C tests vet -tags nodes,ceph ./...
	.ci/tool golangci-lint run ./...
	cd tests && ../.ci/tool golangci-lint run --config ../.golangci.yml --build-tags nodes,ceph ./...

apidiff: ## fail on an incompatible change in pkg/ since RELEASE
	.ci/apidiff $(RELEASE)

vuln: ## look for known vulnerabilities (reads Go's online database)
	.ci/tool govulncheck ./...

completions: build
	mkdir -p bin/completions
	for shell in bash zsh fish; do bin/zedkube completion $$shell >bin/completions/$$shell || exit; done

# sudo often hides Go. What `make` has built is then installed as it is.
install: $(if $(shell command -v go),build) ## install under DESTDIR and PREFIX; keeps an existing configuration
	@test -x bin/zedkube || { echo "Go is not on the PATH: run make first, as a user who has it" >&2; exit 1; }
	install -D -m 755 bin/zedkube "$(DESTDIR)$(PREFIX)/bin/zedkube"
	mkdir -p "$(DESTDIR)$(UNITDIR)" "$(SHARE)/bash-completion/completions" "$(SHARE)/zsh/site-functions" "$(SHARE)/fish/vendor_completions.d"
	sed 's|/usr/bin/zedkube|$(PREFIX)/bin/zedkube|' conf/systemd/zedkube.service >"$(DESTDIR)$(UNITDIR)/zedkube.service"
	test -e "$(DESTDIR)$(SYSCONFDIR)/zedkube/zedkube.yaml" || install -D -m 644 conf/zedkube.yaml "$(DESTDIR)$(SYSCONFDIR)/zedkube/zedkube.yaml"
	bin/zedkube completion bash >"$(SHARE)/bash-completion/completions/zedkube"
	bin/zedkube completion zsh >"$(SHARE)/zsh/site-functions/_zedkube"
	bin/zedkube completion fish >"$(SHARE)/fish/vendor_completions.d/zedkube.fish"

uninstall: ## remove all that install wrote, but the configuration
	rm -f "$(DESTDIR)$(PREFIX)/bin/zedkube" "$(DESTDIR)$(UNITDIR)/zedkube.service" \
		"$(SHARE)/bash-completion/completions/zedkube" "$(SHARE)/zsh/site-functions/_zedkube" \
		"$(SHARE)/fish/vendor_completions.d/zedkube.fish"

ARCHES ?= amd64 arm64
# Package managers want a version that starts with a digit, and an untagged commit has none.
PACKAGE_VERSION = $(shell echo '$(VERSION)' | sed -E 's/^v//; s/-/+/; s/-/./g; /^[0-9]+\./!s/^/0.0.0~/')

dist: completions ## static binaries, debs, rpms, the image IMAGE as an archive, the Helm chart and checksums, in dist/
	rm -rf dist && mkdir dist
	set -e; for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(BUILD) -o dist/zedkube-linux-$$arch ./cmd/zedkube; \
		for format in deb rpm; do \
			ARCH=$$arch VERSION='$(PACKAGE_VERSION)' .ci/tool nfpm package -f conf/packages/nfpm.yaml -p $$format -t dist/; \
		done; \
	done
	$(MAKE) image-archive ARCHIVE=dist/zedkube-image.tar
	.ci/tool helm package conf/helm/zedkube --version '$(subst ~,-g,$(PACKAGE_VERSION))' --app-version '$(VERSION)' --destination dist
	cp conf/systemd/zedkube.service conf/zedkube.yaml dist/
	cd dist && sha256sum -- * >SHA256SUMS

ENGINE ?= $(firstword $(foreach engine,buildah podman docker,$(shell command -v $(engine))))
ARCH ?= $(shell go env GOARCH)
CA_FILE ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem))

image-files:
	@test -n "$(CA_FILE)" || { echo "Set CA_FILE to a bundle of CA certificates" >&2; exit 1; }
	rm -rf bin/image && mkdir -p bin/image/usr/bin
	GOOS=linux GOARCH=$(ARCH) $(BUILD) -o bin/image/usr/bin/ ./cmd/zedkube ./cmd/on-host
	install -D -m 644 $(CA_FILE) bin/image/etc/ssl/certs/ca-certificates.crt
	install -D -m 644 LICENSE bin/image/usr/share/doc/zedkube/copyright

ARCHIVE ?= bin/zedkube-image.tar
LAYOUT = ocidir://bin/layout

# One OCI archive for all of ARCHES, made with no engine and no registry. Its settings are the Dockerfile's.
image-archive:
	rm -rf bin/layout
	set -e; for arch in $(ARCHES); do \
		$(MAKE) image-files ARCH=$$arch; \
		tar -C bin/image --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -cf bin/layer.tar etc usr; \
		.ci/tool regctl image create $(LAYOUT):$$arch --platform linux/$$arch $$(sed -n 's/.*\(org\.opencontainers[^ ]*\).*/--label \1/p' Dockerfile); \
		.ci/tool regctl image mod $(LAYOUT):$$arch --replace --layer-add tar=bin/layer.tar --env "$$(sed -n 's/^ENV //p' Dockerfile)" \
			--config-entrypoint "$$(sed -n 's/^ENTRYPOINT //p' Dockerfile)" --config-cmd "$$(sed -n 's/^CMD //p' Dockerfile)"; \
	done
	.ci/tool regctl index create $(LAYOUT):all $(ARCHES:%=--ref $(LAYOUT):%)
	.ci/tool regctl image export --name $(IMAGE) $(LAYOUT):all $(ARCHIVE)

image: image-files ## the container image IMAGE, for ARCH, by buildah, podman or docker
	@test -n "$(ENGINE)" || { echo "make image needs buildah, podman or docker" >&2; exit 1; }
	$(ENGINE) build --platform linux/$(ARCH) --build-arg FILES=prebuilt -t $(IMAGE) .

clean: ## remove bin/ and dist/
	rm -rf bin dist

help:
	@sed -n 's/^\([a-z0-9]*\):.*## /\1\t/p' Makefile | expand -t 12
