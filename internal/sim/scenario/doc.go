// Package scenario runs rule tests that are written as text.
//
// The rule tests are text files in `internal/plan/testdata/scenarios`. Each scenario runs the agent's real loop on the node `n3`, in a
// site of package sim and on simulated time. The scenario plays the rest of the site.
//
//	scenario a rebuild on a peer holds the reboot
//	  add volume db n3 n1:rebuilding
//	  ask reboot
//	  expect blockers db:RebuildInProgress
//	  replica db n1  # the rebuild has ended
//	  expect ran reboot
//
//	go test ./internal/plan                                    # all of them
//	go test ./internal/plan -run 'Scenarios/storage/a_rebuild' # by file, and by name with _ for a space
//
// A failure names the file and line, says what was found, and shows the last steps and phases that led there.
//
// Every scenario starts at noon UTC on Monday, 1 June 2026, with three healthy and empty nodes, `n1`, `n2` and `n3`. They run KubeVirt
// and Longhorn, and none carries the API. The configuration is the default, with a reboot and a shutdown action. The agent writes its
// report, but no heartbeats, and gives up on no peer, unless a scenario has `set config heartbeat=1m`. A wake each minute would hide
// one that a rule forgets to ask for.
//
// # Layout of a file
//
//   - `scenario NAME`: Starts a scenario. Its lines are indented, and the last is an expectation.
//
//   - `case NAME`: One alternative, with its own lines indented further. The scenario runs once for each of the cases that stand
//     together, with the lines before and after them. Several groups of cases multiply.
//
//   - `and`: Separates two groups of cases that would otherwise stand together.
//
//   - `setup NAME`: Names some lines, which a later scenario of the file includes with `use NAME`.
//
//   - `# text`: A comment, also at the end of a line.
//
//     scenario what holds a reboot
//     add pod web
//     case a hold on this node
//     set node n3 annotations[zedkube.io/hold]=audit
//     ask reboot
//     expect undisturbed n3:Held
//     case a hold on a peer
//     set node n1 annotations[zedkube.io/hold]=audit
//     ask reboot
//     expect ran reboot
//
// # Objects and fields
//
// A field is any exported field of the Go type, in any case, so a new field in `internal/model` can be used at once. `pod.ready`
// reaches into a struct, `labels[app]` into a map, and `replicas[n1]` or `replicas[0]` into a list, by name or by position. Setting
// the position after the last appends an item.
//
//   - text, number, boolean: `audit`, `"two words"`, `""`, `3`, `true`.
//   - list: `n1,n2`.
//   - duration, time: `1h30m`; `2026-06-01T12:00:00Z`, `now`, `now-1h`.
//   - `Ref`: `db`, in the namespace `apps`, or `gpu/driver`.
//   - selector, window: `app=web`; `22:00-04:00` or `"sat sun 22:00-04:00"`.
//   - a pod's role: `ordinary`, `resident`, `launcher`, `hotplug`, `instance-manager`.
//   - zero, empty or absent: `none`.
//
// These kinds take a name, or several with commas. In `add`, `web*3` is short for `web1,web2,web3`.
//
//   - `node` (`Node`): A Ready node, with its `storage-node` and its pod `longhorn-manager-NAME`.
//   - `pod` (`Pod`): A ready pod on `n3`, labelled `app=web`. `claims=db` attaches the volume `db` there. With
//     `ownerUID=none manifest={}` it has no controller, and can be saved.
//   - `budget` (`Budget`): A budget over three healthy pods labelled `app=web`, which allows no disruption.
//   - `owner` (`OwnerState`): A Deployment whose two pods are ready. A pod belongs to the Deployment of its own name, whether or not
//     that has been added.
//   - `deployment` (`OwnerState`): A Deployment with a rolling update, and a ready pod on each node after its name: `NAME-1`, `NAME-2`
//     and so on, labelled `app=NAME` and `pod-template-hash=hash`. Afterwards it is an `owner`.
//   - `vmi` (`VMI`): A VMI on `n3` that can migrate, with `LiveMigrate`, its launcher pod and its `vm`.
//   - `vm` (`VM`): A halted VirtualMachine.
//   - `migration` (`Migration`): Someone else's running migration. The agent's own are found by the name of their VMI.
//   - `volume` (`Volume`): A volume that is attached to `n1` and wants the replicas after its name, such as
//     `n3 n1:rebuilding n2:failed`.
//   - `local-volume` (`LocalVolume`): A PersistentVolume that only `n3` can reach, whose claim has its name. It is read with the
//     `budgets`.
//   - `ceph` (`CephCluster`): A healthy cluster that has just reported. Only `set ceph NAME lastChecked=now` makes another report. It
//     is read with the `budgets`.
//   - `portworx` (`PortworxNode`): That node's StorageNode, which is `Online`. It is read with the `budgets`.
//   - `storage-node` (`StorageNode`): It comes with its node.
//   - `instance-manager` (`Pod`): Longhorn's pod on `n3`, labelled `app=manager`. Afterwards it is a `pod`.
//   - `turn` (`Turn`): That node's turn, held and asked for an hour ago.
//   - `order` (`Order`): A NodeOperation that reboots `n3`, created now. Its UID is its name. With
//     `isPlan=true nodes=none selector=KEY=VALUE` it is an UpdatePlan, whose `generation` the scenario raises with each edit.
//   - `halt` (`Hold`): That node's halt on the Lease.
//   - `tool-work` (`ToolWork`): kured's lock for that node, or with `tool=Longhorn` its upgrade there. system-upgrade-controller's
//     work is a `pod` with its label.
//   - `driver` (`Driver`): A DaemonSet at revision 2, whose pod `old` runs revision 1.
//   - `request` (`Request`): A published request for a drain. `zedagent` and `baseosmgr` are filled in as EVE does.
//
// These kinds take no name.
//
//   - `config`: `Config`. A change restarts the agent.
//   - `cluster`: The `certificates`, the `attachments` of other CSI drivers, the `csiDrivers` that have volumes, the
//     `selections` of Services and NetworkPolicies, and the resources that are `forbidden`.
//   - `kubevirt`, `longhorn`: `KubeVirt` and `Longhorn`, with their settings.
//   - `device`, `eve-items`, `eve-forced`, `pubsub`, `alerts`, `inhibitors`: The device config, EVE's config items, its override file,
//     the `RequestList`, the `Alerts` and the `Inhibitors`.
//   - `host`: `bootID` (`boot-0`, then `boot-1`), `hostName`, `nodeName` (the key `node`), `osVersion`, `diskError` and `guardArmed`.
//     The fields of `Updater` are its two slots, its updater's habits, such as `activatesOnStage=true` or `namesSlots=true`, and its
//     bad versions, such as `noKubelet=2`.
//   - `api`: `down=true`; `refusal=TEXT`, which fails every request although a server may be up; `errors[RESOURCE]=TEXT`;
//     `hangs[RESOURCE]=true`; `rewritesRunStrategy=true`, as Harvester's webhook does.
//
// The resources are `node`, `lease`, `orders`, `copy`, `peers`, `pods`, `budgets`, `owners`, `vmis`, `vms`, `migrations` and
// `longhorn`.
//
// # Commands
//
// These commands take no time, and several in a row take effect together.
//
//   - `add KIND NAME [FIELD=VALUE ...]`, `set KIND [NAME] FIELD=VALUE ...`, `delete KIND [NAME]`: Edit the site.
//   - `replica VOLUME NODE[:STATE] [FIELD=VALUE ...]`: Replaces or adds that node's replica.
//   - `detach VOLUME`: Detaches it, which stops its replicas.
//   - `pause CONTROLLER`, `resume CONTROLLER`: Stop and start one of the controllers that package sim lists.
//   - `fail STEP [FIELD=VALUE ...] [with FIELD=VALUE ...]`: The steps that match have no effect, and return this `Result`. The default
//     is `err=forbidden`.
//   - `hang STEP [FIELD=VALUE ...]`: They start, and take no effect yet.
//   - `hang-reply STEP [FIELD=VALUE ...]`: They take effect, and do not end yet.
//   - `heal`: Ends every `fail` and `hang`.
//   - `silence RESOURCE`: That watch delivers nothing more, until the agent opens it anew.
//   - `power-off NODE`: Cuts its power. The API goes with the quorum of the nodes that carry it.
//   - `clock TIME`: Sets the wall clock of `n3`.
//   - `lose-record`, `lose-copy`: Wipe the state folder, and delete the record's copy in the cluster.
//   - `back-up-record`, `set-record-back`: Keep the record as it is on the disk, and put that one back. The agent reads it at its next
//     start.
//   - `delete-lease`: Deletes the Lease, with every turn and halt. The next write makes another.
//   - `record FILE`: Starts the agent anew on a record from `testdata/records`.
//   - `forget`: Empties the lists of steps, events, outcomes and EVE's states.
//
// A `STEP` is an `Action` in `internal/model`, such as `RemovePod name=web` or `Run command=reboot`.
//
// These commands let the agent work until only its timers are left, which takes some milliseconds.
//
//   - `ask KIND [FIELD=VALUE ...]`: Asks as the command line does, with overrides or fields of the request, as in
//     `ask reboot stopVMs=true` or `ask urgent-shutdown deadline=5m`.
//   - `give-back`: Ends a maintenance.
//   - `retry`: Tries again what has failed or stalled, as `zedkube retry` does on the node.
//   - `cancel [SOURCE]`: Cancels every request, or that source's.
//   - `wait [DURATION]`: Lets time pass. The agent wakes only when it has asked to.
//   - `restart`: Kills the agent, and starts it again.
//   - `boot`: Powers `n3` off for a minute, too briefly for its Node to show it. The requests of EVE's agents are gone afterwards.
//   - `expect ...`: Checks one thing.
//
// # Expectations
//
//   - `phase PHASE`: The status has that phase.
//
//   - `undisturbed NAME:REASON ...`: These are the blockers, and the node has no turn, was never cordoned, and has moved nothing, and
//     run nothing but the health check.
//
//   - `clean PHASE`: The operation has ended in that phase, and no cordon, taint, mark, turn or unfinished migration of the agent is
//     left.
//
//   - `KIND [NAME] [FIELD=VALUE ...]`: The object exists and has these fields. `!=` negates, and `~` looks for a part of the text.
//     There are also the kinds `status`, `eve`, `blocker NAME`, `warning NAME` and `history N`, which is an operation in the cluster's
//     copy of the history, with 0 for the newest.
//
//   - `no KIND NAME`: There is no such object.
//
//   - `steps COUNT [STEP [FIELD=VALUE ...]]`: So many steps that match were tried. A count is `3`, `<20`, `<=1`, `>0` or `>=1`.
//
//   - `resyncs COUNT`: The agent has opened its watches anew so often.
//
//   - `watches-all true`, `watches-all false`: The agent watches the whole cluster, or only what an idle one does.
//
//   - `refusal TEXT`: The last command was refused with this text, or with `none` accepted.
//
//   - `plan OPERATION safe`, `plan OPERATION unsafe`: `zedkube plan` would say so. `blockers`, `warnings`, `items` and `notes` in that
//     place check its lists.
//
//   - `LIST ITEM ...`: The list has just these items. Other forms are `LIST none`, `LIST include ITEM ...`, `LIST exclude ITEM ...`
//     and `LIST count COUNT [ITEM]`.
//
//   - `blockers`, `warnings`: `NAME:REASON`, in any order.
//
//   - `requests`, `migrations`: The source of each request and the VMI of each migration, in any order.
//
//   - `ran`, `evicted`, `migrated`: Each try of a host command, an eviction and a migration, in order.
//
//   - `notices`: `REASON:SEVERITY` of each notification, in order.
//
//   - `events`, `outcomes`, `eve-states`: Each Event's reason, each operation's outcome and each change of EVE's status, in order.
//
// A new kind of step needs its effect in `internal/sim/writes.go`, and its name in `commands.go`.
package scenario
