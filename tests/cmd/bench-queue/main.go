// Command bench-queue measures what agents cost the API server while they all wait for a turn.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

const row = "| %6v | %8v | %10v | %8v | %7v | %14v | %12v |\n"

type options struct {
	sizes          string
	order, verbose bool
}

func main() {
	flags := flag.NewFlagSet(os.Args[0], flag.ExitOnError) // KubeVirt's client adds flags to the global set
	var o options
	flags.StringVar(&o.sizes, "agents", "25,50,100", "the sizes of the sites to measure")
	flags.BoolVar(&o.order, "order", false, "ask with one NodeOperation, and not through each node's device config")
	flags.BoolVar(&o.verbose, "v", false, "print what the calls of joining the queue were")
	_ = flags.Parse(os.Args[1:]) // it exits on an error
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench-queue:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf(row, "Agents", "Join, s", "Join calls", "Join MiB", "Watches", "Calls a minute", "KiB a minute")
	for size := range strings.SplitSeq(o.sizes, ",") {
		agents, err := strconv.Atoi(size)
		if err != nil || agents < 2 {
			return fmt.Errorf("-agents takes numbers from 2 up, not %q", size)
		}
		if err := lab.Run(ctx, os.Stderr, func(t lab.T) { measure(t, agents, o) }); err != nil {
			return err
		}
	}
	return nil
}

// measure has the first node keep its turn, and asks all the others to reboot at once.
func measure(t lab.T, agents int, o options) {
	site := lab.Site{NoSystemPods: true, FairQueueing: true, Patience: 10 * time.Minute, Heartbeat: time.Minute, OnEvent: func(string) {}}
	for i := range agents {
		site.Nodes = append(site.Nodes, fmt.Sprint("n", i+1))
	}
	l := lab.Start(t, site)
	holder, waiters := l.Node(site.Nodes[0]), site.Nodes[1:]
	holder.Request("zedagent", drainstatus.RequestedByDeviceOp)
	holder.AwaitPhase(drainstatus.Complete)

	idle, idleCalls := totalLoad(l, site.Nodes), callsByKind(l, site.Nodes)
	began := time.Now()
	askToReboot(t, l, waiters, o.order)
	l.Await("every node is in the queue", func() bool {
		return !slices.ContainsFunc(waiters, func(name string) bool { return !hasJoined(l.Node(name)) })
	})
	joinTime := time.Since(began)
	l.Wait(10 * time.Second) // for the agents' reports of their new phase
	if o.verbose {
		fmt.Fprintln(os.Stderr, "all have joined after", joinTime.Round(time.Second))
		printCalls(idleCalls, callsByKind(l, site.Nodes))
	}
	joined, waited := loadAroundSettledMinute(l, site.Nodes)
	fmt.Printf(row, agents, int(joinTime.Seconds()), joined.Calls-idle.Calls, (joined.Bytes-idle.Bytes)>>20,
		waited.Watches, waited.Calls-joined.Calls, (waited.Bytes-joined.Bytes)>>10)
}

// loadAroundSettledMinute waits for a minute in which no agent writes the order's status. Until then they still report that they have joined.
func loadAroundSettledMinute(l *lab.Lab, nodes []string) (before, after lab.Load) {
	for {
		before = totalLoad(l, nodes)
		writesBefore := orderWrites(l, nodes)
		l.Wait(time.Minute)
		if orderWrites(l, nodes) == writesBefore {
			return before, totalLoad(l, nodes)
		}
	}
}

func orderWrites(l *lab.Lab, nodes []string) (count int) {
	for _, name := range nodes {
		count += l.Node(name).API.Count(func(c lab.Call) bool { return c.IsWrite() && strings.Contains(c.Path, "/nodeoperations") })
	}
	return count
}

func askToReboot(t lab.T, l *lab.Lab, nodes []string, withOrder bool) {
	if !withOrder {
		for _, name := range nodes {
			l.Node(name).OrderReboot()
		}
		return
	}
	n := l.Node(nodes[0])
	result := n.CLI("reboot", "--node", strings.Join(nodes, ","), "--yes", "--no-wait", "--kubeconfig", filepath.Join(l.Dir, "admin.kubeconfig"))
	if result.ExitCode != 0 {
		t.Fatalf("the order has failed:\n%s%s", result.Stdout, result.Stderr)
	}
}

func hasJoined(n *lab.Node) bool {
	return n.API.Count(func(c lab.Call) bool {
		return c.IsWrite() && !c.RecordCopy && strings.Contains(c.Path, "/leases") && c.Status == http.StatusOK
	}) > 0
}

func totalLoad(l *lab.Lab, nodes []string) (total lab.Load) {
	for _, name := range nodes {
		load := l.Node(name).API.Load()
		total.Calls += load.Calls
		total.Bytes += load.Bytes
		total.Watches += load.Watches
	}
	return total
}

// tally is what the calls of one kind have cost.
type tally struct{ calls, bytes int }

// callsByKind adds up the calls so far by their answer, method, resource and selector.
func callsByKind(l *lab.Lab, nodes []string) map[string]tally {
	tallies := map[string]tally{}
	for _, name := range nodes {
		for _, call := range l.Node(name).API.Calls() {
			target := strings.TrimSpace(call.Path + " " + call.Query.Get("fieldSelector"))
			kind := fmt.Sprint(call.Status, " ", call.Verb(), " ", strings.TrimSuffix(target, name))
			tallies[kind] = tally{tallies[kind].calls + 1, tallies[kind].bytes + call.Bytes}
		}
	}
	return tallies
}

// printCalls prints what each kind has cost in between, with the most bytes first. That includes the watches that were open before.
func printCalls(before, after map[string]tally) {
	bytes := func(kind string) int { return after[kind].bytes - before[kind].bytes }
	for _, kind := range slices.SortedFunc(maps.Keys(after), func(a, b string) int { return bytes(b) - bytes(a) }) {
		fmt.Fprintf(os.Stderr, "%6d calls %7d KiB  %s\n", after[kind].calls-before[kind].calls, bytes(kind)>>10, kind)
	}
}
