// Package sentinel asks for a reboot while a file exists or a command says so.
// Yes, no and an error are three answers: an error orders and withdraws nothing.
package sentinel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/filewatch"
	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
)

// answer is the result of one check. The zero answer means that no reboot is needed.
type answer struct {
	id      string        // of the request, if a reboot is needed
	err     string        // why the check failed
	refusal trust.Refusal // of a file that an untrusted user could have made
}

// reporter returns a function that reports the first answer, and each that differs.
func reporter(source, where string, report func(model.RequestList)) func(answer) {
	where = phrase.Line(where)
	var last *answer
	return func(a answer) {
		if last != nil && *last == a {
			return
		}
		last = &a
		var list model.RequestList
		if a.id != "" {
			list.Requests = []model.Request{{ID: a.id, Origin: model.Origin{Source: source}, Kind: model.KindReboot, Params: model.Params{Detail: where}}}
		}
		if a.err != "" {
			list.Problems = []model.Problem{{Source: source, Where: where, Message: phrase.Line(a.err)}}
		}
		if a.refusal.Cause != "" {
			list.Problems = []model.Problem{a.refusal.Problem(where)}
		}
		report(list)
	}
}

// WatchFile reports a request while a regular file is at path, until ctx ends.
// Its ID survives a boot, and differs for a file that is made or touched again.
func WatchFile(ctx context.Context, users trust.Users, path string, report func(model.RequestList)) error {
	reportChange := reporter(model.SentinelFileSource, path, report)
	return filewatch.Watch(ctx, []string{path}, func() { reportChange(checkFile(users, path)) })
}

func checkFile(users trust.Users, path string) answer {
	info, err := users.Stat(path)
	if refusal, ok := errors.AsType[*trust.Refusal](err); ok {
		return answer{refusal: *refusal}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return answer{}
	case err != nil:
		return answer{err: errors.Unwrap(err).Error()}
	case !info.Mode().IsRegular():
		// A container runtime makes a folder when asked to mount a missing file.
		return answer{err: "is not a regular file"}
	}
	return answer{id: fmt.Sprintf("%d-%d", info.ModTime().UnixNano(), info.Size())}
}

// WatchCommand runs a command at once, and again an interval after each run,
// until ctx ends. Exit code 0 is a request and 1 is none. Anything else is a
// problem, and so is a run of more than a minute. What it has printed then goes only to log.
func WatchCommand(ctx context.Context, log logrus.FieldLogger, args []string, interval time.Duration, report func(model.RequestList)) error {
	return watchCommand(ctx, log, host.Command{Args: args, Timeout: model.SentinelCommandTimeout}, interval, report)
}

func watchCommand(ctx context.Context, log logrus.FieldLogger, command host.Command, interval time.Duration, report func(model.RequestList)) error {
	// Requests are shown in the cluster, and the arguments may hold a secret.
	reportChange := reporter(model.SentinelCommandSource, command.Args[0], report)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		result, err := host.Run(ctx, command)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			reportChange(answer{id: "yes"})
		case result.ExitCode == 1:
			reportChange(answer{})
		case host.LastLines(err) == "":
			reportChange(answer{err: err.Error()})
		default:
			log.WithError(err).WithField("output", host.LastLines(err)).Warn("sentinelCommand has failed")
			reportChange(answer{err: err.Error() + "; its output is in the agent's log on this node"})
		}
	}, interval)
	return nil
}
