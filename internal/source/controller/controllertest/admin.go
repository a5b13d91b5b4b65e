package controllertest

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// adminConfig is an EdgeDevConfig as Adam reads it: with encoding/json, so that an enum must be a number.
type adminConfig struct {
	ID               struct{ UUID, Version string }
	Reboot, Shutdown struct{ Counter int }
	Maintenance      bool `json:"maintenance_mode"`
	Epoch            int  `json:"controller_epoch"`
	BaseOS           struct {
		Version  string `json:"base_os_version"`
		Activate bool
		Retry    struct{ Counter int } `json:"retry_update"`
	}
	ContentInfo []struct {
		URL, SHA256 string
		Iformat     int
	}
	Datastores []struct {
		DType       int
		Fqdn, Dpath string
	}
}

// Put stores a config as Adam's PUT /admin/device/UUID/config does, and returns Adam's status.
// It counts id.version up only if the config leaves it out, and the stored one is a number.
func (c *Controller) Put(serial, body string) (status int) {
	defer c.lock()()
	d := c.devices[serial]
	var put adminConfig
	if json.Unmarshal([]byte(body), &put) != nil || put.ID.UUID != "" && put.ID.UUID != d.uuid {
		return http.StatusBadRequest
	}
	if put.ID.Version == "" {
		stored, err := strconv.Atoi(d.version)
		if err != nil {
			return http.StatusBadRequest
		}
		put.ID.Version = strconv.Itoa(stored + 1)
	}
	d.version, d.epoch = put.ID.Version, put.Epoch
	d.config = &Config{
		Reboot: put.Reboot.Counter, Shutdown: put.Shutdown.Counter, Retry: put.BaseOS.Retry.Counter,
		Maintenance: put.Maintenance, Version: put.BaseOS.Version, Activate: put.BaseOS.Activate,
	}
	if len(put.ContentInfo) > 0 && len(put.Datastores) > 0 {
		tree, store := put.ContentInfo[0], put.Datastores[0]
		d.config.Image = Image{URL: strings.Join([]string{store.Fqdn, store.Dpath, tree.URL}, "/"), SHA256: tree.SHA256}
	}
	return http.StatusOK
}
