// Package localnode finds the Node that the agent on this host would drain.
package localnode

import (
	"context"

	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/source/controller"
	"github.com/zedkube/zedkube/internal/source/device"
	"github.com/zedkube/zedkube/internal/source/eve"
)

// Name tries what the agent does, in the same order: the configured name, the
// UUID in the device config, the UUID that EVE publishes, and the host name.
func Name(ctx context.Context, cfg config.Config, client *cluster.Client) (string, error) {
	if name := client.GivenName(); name != "" {
		return name, nil
	}
	if uuid := controller.StoredUUID(cfg.StateDir); cfg.DeviceConfig.Controller.URL != "" && uuid != "" {
		return client.NodeName(ctx, uuid)
	}
	// The agent, too, passes over a device config that it cannot read.
	if found, _ := device.Read(ctx, cfg.TrustedUsers, cfg.DeviceConfig); found.UUID != "" {
		return client.NodeName(ctx, found.UUID)
	}
	settings, err := eve.ReadSettings(ctx, cfg.TrustedUsers, cfg.RunDir)
	if err != nil {
		return "", err
	}
	return client.NodeName(ctx, settings.DeviceID)
}
