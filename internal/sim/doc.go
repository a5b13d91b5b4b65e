// Package sim is a simulated site for tests. Each node runs the agent's real
// loop, on simulated time and one at a time, so a seed repeats a run exactly.
// The API server, the controllers and the hosts are models. The world judges
// every decision and step, and lists in Harms what must never happen.
//
// The product must not import this package.
//
// # The simulated site
//
// A step starts, takes effect later and ends later still, and each watch lags by its own amount. The package's own tests run whole
// sites through storms of faults and a crash at every write:
//
//	go test ./internal/sim
//	go test ./internal/sim -short                                       # one in seven storms and crashes, as under -race
//	go test ./internal/sim -run Storm -sim.times 10                     # ten times as many storms
//	go test ./internal/sim -v -run 'Storms/3_nodes,_seed_7$' -sim.log   # one storm, step by step
//
// Half of the storms have a pair and a daemon that are slow to start, and fail if the agents take down every member of one. The trial
// of an update gets the same treatment, with updaters of several habits and versions that are broken in several ways.
//
// # The mixed storm
//
// In the mixed storm people order reboots, updates, shutdowns, maintenance and retirements, and cancel, suspend and retry them.
// Meanwhile the site loses its power, its clocks, its records and their copies, and etcd and single orders are restored. The table in
// `internal/sim/mixed_moves_test.go` names each move. Each seed draws a site of 2 to 5 nodes, an updater and a bad version or image.
// After the storm a person switches the nodes on, and does what their status says.
//
//	go test ./internal/sim -run MixedStormDoes -mixed.seeds 2000 -timeout 1h                 # the default is 24 seeds
//	go test ./internal/sim -run MixedStormDoes -mixed.from 17 -mixed.seeds 1 -v -sim.log     # one seed, step by step
//	go test ./internal/sim -run MixedStormDoes -mixed.without lose-copy,wrong-clock          # to narrow a cause down
//
// Beside what is always judged, any of these fails it:
//
//   - A node acts for one request in two boots, or for an order that was restored after its end, without a retry.
//   - A node powers off for an order from before its boot, or misses a deadline.
//   - A node activates an image that has failed, although nobody has lifted the halt.
//   - An order's entry or the status says what is not so, or the agent uncordons a node that has been retired.
//   - In the end a node runs a bad or unconfirmed version, a VM is off, an order is open, or a mark is left.
//
// The record and its copy are never lost together: one waits until the other has been written again. An updater without names for its
// slots gets two images of one version only if it activates none as it stages, and never falls back. docs/guarantees.md has both
// limits.
//
// # What is always judged
//
// Any of these fails a scenario or a simulation, whatever it expects.
//
//   - A node goes with a VM on it, with a volume's last copy, in the middle of a rebuild that reads from it, or beyond the limit or a
//     quorum. A shutdown with a deadline is exempt from this, and from the rules on the fresh read and the record.
//   - A pod without a controller is removed before the record on disk has it.
//   - A step starts while another with its key runs.
//   - The status first reaches `Complete`, or the action starts, without a fresh read, or on one that began while a write to a pod, VM
//     or volume was in flight. There are three exceptions: a site that was confirmed as stopped and EVE's skip item while no API
//     server answers, and `--without-api` while a read fails.
//   - The node goes, or starts a step that only the record could undo, while the record cannot be written. A rollback is exempt, since
//     the failed version may be the cause.
//   - The cordon is lifted before the node and its longhorn-manager are ready in this boot, or while its version is unconfirmed.
//   - A turn is freed with a replica failed, before Longhorn has looked at the disk, unless the turn that covered the boot was lost
//     with the Lease. An extra copy gets its original failed.
//   - A version is confirmed before it has passed, or rolled back when it does not run. The version to go back to is overwritten on
//     trial.
//   - A command is given an image that this run of the agent has not verified.
//   - The node reboots without `Complete`, unless it has rolled back in this boot and has no VM.
//   - The agent waits without a blocker, or a blocker lacks its message or remedy.
//
// # Controllers
//
//   - `kubelet`: Reports a node that has booted as Ready, with its boot ID and KubeVirt's heartbeat.
//   - `termination`: Ends evicted pods and halted guests, and detaches their volumes.
//   - `scheduler`: Places VMs and the targets of migrations, and takes evicted pods' volumes from their owner.
//   - `migration`: Ends running migrations. `set migration db phase=Failed` ends one by hand.
//   - `abort`: Ends the migrations that have been deleted.
//   - `pod-status`: After a boot, replaces the old status of Longhorn's pods.
//   - `longhorn-manager`: Starts after that. Its node is not ready until then, if some manager runs to say so.
//   - `disk-check`: Looks at the disks after that, which are `unchecked` until then.
//   - `power`: Takes the host down when its action runs. A scenario starts with it paused.
//   - `storage`: Runs instance managers, fails replicas with their node, and rebuilds them through the stages that Longhorn shows. A
//     scenario starts with it paused.
//   - `readiness`: Makes a driver's new pod ready. A scenario starts with it paused.
//   - `deployment`: Gives each schedulable node a pod. A scenario starts with it paused.
package sim
