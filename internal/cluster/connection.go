package cluster

import (
	"errors"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/kubevirt"
	"github.com/zedkube/zedkube/internal/cluster/longhorn"
	"github.com/zedkube/zedkube/internal/cluster/turn"
	"github.com/zedkube/zedkube/internal/config"
)

// NewWithConnection is New for a command, which chooses its own connection.
func NewWithConnection(cfg config.Config, connection *kube.Connection) (*Client, error) {
	client, kubeErr := kube.NewClient(connection)
	virt, virtErr := kubevirt.New(connection)
	storage, storageErr := longhorn.New(connection, cfg.Storage.LonghornURL)
	lease, leaseErr := turn.New(connection, cfg.Turns.Namespace)
	if err := errors.Join(kubeErr, virtErr, storageErr, leaseErr); err != nil {
		return nil, err
	}
	return &Client{cfg: cfg, kube: client, kubevirt: virt, longhorn: storage, lease: lease}, nil
}
