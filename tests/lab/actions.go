package lab

import (
	_ "embed" // for the action script
	"os"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"
)

//go:embed action.sh
var actionScript string

// Action is one of the commands in an agent's configuration.
type Action string

// The actions.
const (
	Reboot   Action = "reboot"
	Shutdown Action = "shutdown"
	Stage    Action = "stage"
	Activate Action = "activate"
	// An agent runs these two only with Trials in its configuration.
	Confirm  Action = "confirm"
	Rollback Action = "rollback" // the next boot runs 1.0
)

// Trials is the configuration for the actions Confirm and Rollback.
const Trials = `
actions:
  confirmUpdate: [sh, $NODE_DIR/action.sh, confirm]
  rollbackUpdate: [sh, $NODE_DIR/action.sh, rollback]
`

// Outcome is how an action behaves.
type Outcome string

// The outcomes.
const (
	Works       Outcome = "works"
	Fails       Outcome = "fails"   // exits 1
	DoesNothing Outcome = "nothing" // exits 0; after Activate, the node boots its old version
	Hangs       Outcome = "hangs"   // waits for another outcome, and is not in History until then
)

// SetOutcome decides how the action behaves from now on.
func (n *Node) SetOutcome(action Action, outcome Outcome) {
	n.WriteFile("outcome."+string(action), string(outcome))
}

// OSVersion is the version that the node runs. It starts as 1.0.
func (n *Node) OSVersion() string {
	version, err := os.ReadFile(n.Path("os_version"))
	n.lab.must(err)
	return strings.TrimSpace(string(version))
}

func (l *Lab) installActions() {
	// Should an agent ever fall back to a default action, it finds these before the host's.
	for _, name := range []string{"systemctl", "reboot", "poweroff", "shutdown"} {
		stub := l.write(filepath.Join("bin", name), "#!/bin/sh\necho \"the lab does not run $0\" >&2\nexit 1\n")
		l.must(os.Chmod(stub, 0o755))
	}
	watcher, err := fsnotify.NewWatcher()
	l.must(err)
	l.t.Cleanup(func() { _ = watcher.Close() })
	for _, n := range l.nodes {
		n.WriteFile("os_version", "1.0\n")
		n.WriteFile("action.sh", actionScript)
		n.WriteFile("actions", "")
		l.must(watcher.Add(n.Path("actions")))
	}
	l.workers.Go(func() {
		for l.t.Context().Err() == nil {
			select {
			case event, open := <-watcher.Events:
				if open {
					l.node(filepath.Base(filepath.Dir(event.Name))).applyActions()
				}
			case err := <-watcher.Errors:
				l.failed(err)
			case <-l.t.Context().Done():
			}
		}
	})
}

// applyActions carries out the lines that the action script has added.
func (n *Node) applyActions() {
	defer n.lab.lockAndWake()()
	text, err := os.ReadFile(n.Path("actions"))
	if n.lab.failed(err) {
		return
	}
	lines := strings.Split(string(text), "\n")
	for _, line := range lines[len(n.history.Actions) : len(lines)-1] {
		name, outcome, _ := strings.Cut(line, " ")
		action := Action(name)
		works := Outcome(outcome) == Works
		n.history.Actions = append(n.history.Actions, action)
		n.lab.logEvent("%s runs its %s action%s", n.Name, action, choose(works, "", " ("+outcome+")"))
		if works && !n.history.Off && (action == Reboot || action == Shutdown) {
			n.shutDown(action == Reboot)
		}
	}
}
