package config

import (
	"net/url"
	"strings"
	"time"
)

// DeviceConfig says where the controller's EdgeDevConfig comes from: a file, a URL, or the controller itself.
type DeviceConfig struct {
	File      string   `yaml:"file"`
	URL       string   `yaml:"url"`
	Interval  Duration `yaml:"interval"`
	CAFile    string   `yaml:"caFile"`
	CertFile  string   `yaml:"certFile"`
	KeyFile   string   `yaml:"keyFile"`
	TokenFile string   `yaml:"tokenFile"`
	AllowHTTP Bool     `yaml:"allowHTTP"`

	Controller Controller `yaml:"controller"`
}

// Controller is a controller that speaks EVE's device API v2.
type Controller struct {
	URL string `yaml:"url"`
	// RootFile is the root of the certificates that sign its messages. It has no part in TLS.
	RootFile        string `yaml:"rootFile"`
	OnboardCertFile string `yaml:"onboardCertFile"`
	OnboardKeyFile  string `yaml:"onboardKeyFile"`
	Serial          string `yaml:"serial"`
	SerialFile      string `yaml:"serialFile"` // is read if Serial is empty
}

func defaultDeviceConfig() DeviceConfig {
	return DeviceConfig{Interval: Duration(time.Minute), Controller: Controller{SerialFile: "/sys/class/dmi/id/product_serial"}}
}

func (c *checker) deviceConfig(d *DeviceConfig) {
	if d.File != "" && d.URL != "" {
		c.fail("deviceConfig.url", "give file or url, not both")
	}
	if c.httpURL("deviceConfig.url", d.URL) == "http" && !d.AllowHTTP {
		c.fail("deviceConfig.url", "over http:// anyone on the way can order a reboot; use https://, or set allowHTTP: true")
	}
	if d.CertFile != "" && d.KeyFile == "" {
		c.fail("deviceConfig.certFile", "needs keyFile too")
	}
	if d.KeyFile != "" && d.CertFile == "" {
		c.fail("deviceConfig.keyFile", "needs certFile too")
	}
	c.path("deviceConfig.file", &d.File)
	c.path("deviceConfig.caFile", &d.CAFile)
	c.path("deviceConfig.certFile", &d.CertFile)
	c.path("deviceConfig.keyFile", &d.KeyFile)
	c.path("deviceConfig.tokenFile", &d.TokenFile)
	c.controller(&d.Controller)
	c.controllerAlone(*d)
}

func (c *checker) controller(ctl *Controller) {
	const key = "deviceConfig.controller."
	c.path(key+"rootFile", &ctl.RootFile)
	c.path(key+"onboardCertFile", &ctl.OnboardCertFile)
	c.path(key+"onboardKeyFile", &ctl.OnboardKeyFile)
	c.requiredPath(key+"serialFile", &ctl.SerialFile)
	if ctl.URL == "" {
		return
	}
	if u := c.url(key+"url", ctl.URL); u != nil && !isPlainHTTPS(u) {
		c.fail(key+"url", "must be https://HOST or https://HOST:PORT, with no user, path or query")
	}
	if ctl.RootFile == "" {
		c.fail(key+"url", "needs rootFile too, to check the controller's signatures")
	}
	if ctl.OnboardCertFile != "" && ctl.OnboardKeyFile == "" {
		c.fail(key+"onboardCertFile", "needs onboardKeyFile too")
	}
	if ctl.OnboardKeyFile != "" && ctl.OnboardCertFile == "" {
		c.fail(key+"onboardKeyFile", "needs onboardCertFile too")
	}
}

func isPlainHTTPS(u *url.URL) bool {
	return u.Hostname() != "" && strings.TrimSuffix(u.String(), "/") == "https://"+u.Host
}

// controllerAlone refuses the keys that would have no effect beside a controller.
func (c *checker) controllerAlone(d DeviceConfig) {
	switch {
	case d.Controller.URL == "":
	case d.File != "" || d.URL != "":
		c.fail("deviceConfig.controller.url", "give only one of file, url and controller.url")
	case d.CertFile != "" || d.TokenFile != "":
		c.fail("deviceConfig.controller.url", "certFile and tokenFile serve only url; a controller knows the node by its device key")
	}
}
