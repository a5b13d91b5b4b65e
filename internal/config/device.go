package config

import "time"

// DeviceConfig says where the controller's EdgeDevConfig comes from: a file or a URL.
type DeviceConfig struct {
	File      string   `yaml:"file"`
	URL       string   `yaml:"url"`
	Interval  Duration `yaml:"interval"`
	CAFile    string   `yaml:"caFile"`
	CertFile  string   `yaml:"certFile"`
	KeyFile   string   `yaml:"keyFile"`
	TokenFile string   `yaml:"tokenFile"`
	AllowHTTP Bool     `yaml:"allowHTTP"`
}

func defaultDeviceConfig() DeviceConfig {
	return DeviceConfig{Interval: Duration(time.Minute)}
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
}
