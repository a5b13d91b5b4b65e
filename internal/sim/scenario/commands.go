package scenario

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/sim"
)

// handler carries out a command, given the words after its name.
type handler func(args []string) error

func (r *run) commands() map[string]handler {
	return map[string]handler{
		// These only edit. Edits in a row take effect together.
		"add":             r.add,
		"set":             r.set,
		"delete":          r.delete,
		"replica":         r.replica,
		"detach":          takes("VOLUME", r.detach),
		"pause":           takes("CONTROLLER", func(name string) error { return r.setPaused(name, true) }),
		"resume":          takes("CONTROLLER", func(name string) error { return r.setPaused(name, false) }),
		"fail":            r.fail,
		"hang":            func(args []string) error { return r.addFault(args, sim.StepFault{HoldEffect: true}) },
		"hang-reply":      func(args []string) error { return r.addFault(args, sim.StepFault{HoldReply: true}) },
		"heal":            bare(r.world.ClearFaults),
		"silence":         takes("RESOURCE", r.silence),
		"clock":           takes("TIME", r.setClock),
		"lose-record":     bare(r.host.LoseRecord),
		"back-up-record":  bare(r.host.BackUpRecord),
		"set-record-back": bare(r.host.SetRecordBack),
		"delete-lease":    bare(r.world.DeleteLease),
		"lose-copy":       bare(r.host.LoseCopy),
		"record":          takes("FILE", r.useRecord),
		"power-off":       takes("NODE", r.powerOff),
		"forget":          bare(r.forget),

		// These let the agent work until it rests.
		"ask":       r.ask,
		"cancel":    r.cancel,
		"give-back": r.giveBack,
		"retry":     r.retry,
		"wait":      r.wait,
		"restart":   r.restart,
		"boot":      r.boot,
		"expect":    r.expect,
	}
}

func bare(do func()) handler {
	return func(args []string) error {
		if len(args) > 0 {
			return errors.New("it takes no arguments")
		}
		do()
		return nil
	}
}

func takes(what string, do func(string) error) handler {
	return func(args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("it takes one argument: %s", what)
		}
		return do(args[0])
	}
}

func (r *run) setPaused(name string, paused bool) error {
	controller, err := oneOf("controller", sim.Controllers(), name)
	r.world.Paused[controller] = paused
	return err
}

func (r *run) silence(name string) error {
	resource, err := oneOf("resource", sim.Resources(), name)
	if err == nil && !r.host.Silence(resource) {
		return errors.New("the agent is not watching that now")
	}
	return err
}

func (r *run) setClock(text string) error {
	to, err := r.parseTime(text)
	r.host.SetClock(to)
	return err
}

func (r *run) powerOff(node string) error {
	host := r.world.Host(node)
	if host == nil {
		return errors.New("there is no such node")
	}
	host.PowerOff()
	return nil
}

// forget empties the lists of what has been done, so that expectations see only what follows.
func (r *run) forget() {
	r.host.Seen = sim.Seen{Status: r.host.Seen.Status, EVE: r.host.Seen.EVE}
}

// parseRequest reads "KIND [field=value ...]". A field is the request's own, or an override.
func (r *run) parseRequest(args []string) (request model.Request, err error) {
	plain, clauses, err := splitClauses(args)
	if err != nil || len(plain) != 1 {
		return request, errors.Join(err, errors.New("it takes a kind, and then any overrides"))
	}
	request.Source = "cli"
	var kinds []model.Kind
	for _, row := range model.Kinds() {
		kinds = append(kinds, row.Kind)
	}
	request.Kind, err = oneOf("kind", kinds, plain[0])
	for _, c := range clauses {
		if r.assign(&request, nil, []clause{c}) != nil {
			err = errors.Join(err, r.assign(&request.Overrides, nil, []clause{c}))
		}
	}
	return request, err
}

func (r *run) giveBack(args []string) error {
	return errors.Join(bare(func() {})(args), r.submit(model.Request{Kind: model.KindGiveBack}))
}

func (r *run) retry(args []string) error {
	return errors.Join(bare(func() {})(args), r.submit(model.Request{Kind: model.KindRetry}))
}

func (r *run) ask(args []string) error {
	request, err := r.parseRequest(args)
	if err != nil {
		return err
	}
	return r.submit(request)
}

func (r *run) cancel(args []string) error {
	command := model.Request{ID: "cancel", Kind: model.KindCancel}
	switch len(args) {
	case 0:
	case 1:
		command = model.Request{Origin: model.Origin{Source: args[0]}, Kind: model.KindWithdraw}
	default:
		return errors.New("it takes one source at most")
	}
	return r.submit(command)
}

// submit lets the agent see the edits first, as it would long before a person types a command.
func (r *run) submit(command model.Request) error {
	if err := r.settle(); err != nil {
		return err
	}
	r.host.Submit(command)
	return r.settle()
}

func (r *run) wait(args []string) error {
	if err := r.settle(); err != nil || len(args) == 0 {
		return err
	}
	period, err := time.ParseDuration(args[0])
	if err != nil || len(args) > 1 || period < 0 {
		return errors.New("it takes one duration, such as 90s or 1h30m")
	}
	r.world.Run(period)
	return r.settle()
}

func (r *run) restart(args []string) error {
	return errors.Join(bare(func() { r.reconfigured = true })(args), r.settle())
}

// boot is a fast reboot, which the cluster does not notice until the kubelet reports.
func (r *run) boot(args []string) error {
	powerCycle := func() {
		r.commit()
		r.host.PowerOff()
		r.world.Run(time.Minute)
		r.host.PowerOn()
	}
	return errors.Join(bare(powerCycle)(args), r.settle())
}

// fail reads "STEP [field=value ...] [with field=value ...]".
func (r *run) fail(args []string) error {
	result := model.Result{Err: "forbidden"}
	if i := slices.Index(args, "with"); i >= 0 {
		plain, clauses, err := splitClauses(args[i+1:])
		if len(plain) > 0 {
			return errors.New("with is followed by fields of the result, such as err=denied")
		}
		if err := errors.Join(err, r.assign(&result, nil, clauses)); err != nil {
			return err
		}
		args = args[:i]
	}
	return r.addFault(args, sim.StepFault{Result: &result})
}

func (r *run) addFault(args []string, fault sim.StepFault) (err error) {
	if fault.Match, err = r.parseStepFilter(args); err == nil {
		r.world.AddFault(fault)
	}
	return err
}

// parseStepFilter reads "STEP [field=value ...]", where STEP is a model.Action.
func (r *run) parseStepFilter(args []string) (func(model.Action) bool, error) {
	plain, clauses, err := splitClauses(args)
	if err != nil || len(plain) != 1 {
		return nil, errors.Join(err, errors.New("it takes a kind of step, and then any fields"))
	}
	kinds := map[string]reflect.Type{}
	for _, action := range []model.Action{
		model.PatchNode{}, model.ReadNode{}, model.SetTurn{}, model.Migrate{}, model.DeleteMigration{}, model.SetRunStrategy{},
		model.DeleteVMI{}, model.CreateVMI{}, model.DryRunCreateVMI{}, model.CancelEvacuation{},
		model.RemovePod{}, model.MarkPod{}, model.ListSuccessors{}, model.ListNeighbours{}, model.ListSelections{},
		model.CreatePod{}, model.DryRunCreatePod{}, model.ReadScale{}, model.Scale{},
		model.SetReplicas{}, model.RemoveReplica{}, model.EvictStorage{}, model.SetOrderStatus{}, model.CopyRecord{}, model.CopyHistory{},
		model.Confirm{}, model.Run{}, model.SetGuard{}, model.FetchImage{}, model.RemoveImages{},
	} {
		kinds[reflect.TypeOf(action).Name()] = reflect.TypeOf(action)
	}
	kind, err := choose("step", kinds, plain[0])
	if err != nil {
		return nil, err
	}
	for _, c := range clauses { // a misspelt field must not pass for a step that was never taken
		if c.operator == "~" {
			c.value = none
		}
		c.operator = "="
		if err := r.assign(reflect.New(kind).Interface(), nil, []clause{c}); err != nil {
			return nil, err
		}
	}
	return func(action model.Action) bool {
		if reflect.TypeOf(action) != kind {
			return false
		}
		mismatch, err := r.mismatch(reflect.ValueOf(action), clauses)
		return mismatch == "" && err == nil
	}, nil
}
