package report

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/host/filewatch"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/pubsub"
)

// topics are the agent's two pubsub topics. A file that cannot be written, or is
// deleted, is written again in the background.
type topics struct {
	dir      string
	log      logrus.FieldLogger
	status   *pubsub.Publisher[ds.DrainStatus]
	eve      *pubsub.Publisher[ds.NodeDrainStatus]
	repairer *filewatch.Repairer
	failure  string // why the last repair failed; only the repairer touches it
}

func openTopics(runDir string, log logrus.FieldLogger) (*topics, error) {
	status, err := pubsub.NewPublisher[ds.DrainStatus](pubsub.Topic{Root: runDir, Agent: ds.Agent, Name: ds.TopicDrainStatus})
	if err != nil {
		return nil, err
	}
	eve, err := pubsub.NewPublisher[ds.NodeDrainStatus](pubsub.Topic{Root: runDir, Agent: ds.Agent, Name: ds.TopicNodeDrainStatus})
	if err != nil {
		return nil, errors.Join(err, status.Close())
	}
	t := &topics{dir: filepath.Join(runDir, ds.Agent), log: log, status: status, eve: eve}
	t.repairer = filewatch.NewRepairer(t.repair)
	return t, nil
}

// Run keeps the topics' files and sockets in place until ctx ends.
func (t *topics) Run(ctx context.Context) error {
	var paths []string
	for _, name := range []string{ds.TopicDrainStatus, ds.TopicNodeDrainStatus} {
		paths = append(paths, filepath.Join(t.dir, name+".sock"), filepath.Join(t.dir, name, ds.Key+".json"))
	}
	return t.repairer.Run(ctx, paths...)
}

// Close removes the topics' sockets. Their files stay.
func (t *topics) Close() error { return errors.Join(t.status.Close(), t.eve.Close()) }

func (t *topics) writeEVE(status ds.NodeDrainStatus) {
	if err := t.eve.Publish(ds.Key, status); err != nil {
		t.repairer.Trigger()
	}
}

// writeStatus writes every blocker to the file. A status that is too large for
// the socket goes there with fewer blockers, and only if it is urgent, because
// shortening it means encoding it several times.
func (t *topics) writeStatus(status ds.DrainStatus, urgent bool) {
	err := t.status.Publish(ds.Key, status)
	if errors.Is(err, pubsub.ErrTooLarge) && urgent {
		err = t.status.PublishShortened(ds.Key, status, fitToSocket(status))
	}
	if err != nil {
		t.repairer.Trigger() // it finds out whether a file is missing, and logs why
	}
}

// fitToSocket halves the blockers and warnings until the status fits.
func fitToSocket(status ds.DrainStatus) ds.DrainStatus {
	for len(status.Blockers)+len(status.Warnings) > 0 {
		data, _ := json.Marshal(status) // it has been encoded before
		if len(data) <= pubsub.MaxValueSize {
			break
		}
		status.Blockers = status.Blockers[:len(status.Blockers)/2]
		status.Warnings = status.Warnings[:len(status.Warnings)/2]
	}
	return status
}

// repair gives EVE's status the first claim on any room, since requesters act on it.
func (t *topics) repair() error {
	err := errors.Join(t.eve.Repair(), t.status.Repair())
	switch {
	case err != nil && err.Error() != t.failure:
		t.failure = err.Error()
		t.log.WithError(err).Error("the status cannot be published")
	case err == nil && t.failure != "":
		t.failure = ""
		t.log.Info("the status is published again")
	}
	return err
}
