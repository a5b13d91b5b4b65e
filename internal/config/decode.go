package config

import (
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

// decode lays text over the defaults. It also returns where each key stands.
func decode(text []byte) (Config, outline, error) {
	keys, err := readOutline(text)
	if err != nil {
		return Config{}, nil, err
	}
	cfg := Default()
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	for err == nil { // all documents but one are empty
		err = decoder.Decode(&cfg)
	}
	if !errors.Is(err, io.EOF) {
		return Config{}, nil, keys.explain(err)
	}
	// A key with no value keeps its default, but yaml sets a list to nil.
	keepDefault := func(args *[]string, standard []string) {
		if *args == nil {
			*args = standard
		}
	}
	standard := Default().Actions
	keepDefault(&cfg.Actions.Reboot, standard.Reboot)
	keepDefault(&cfg.Actions.Shutdown, standard.Shutdown)
	keepDefault(&cfg.Actions.OSVersion, standard.OSVersion)
	return cfg, keys, nil
}

// UnmarshalYAML starts from the defaults. It takes a function and not a node,
// because decoding a node would forget KnownFields.
func (r *Rollout) UnmarshalYAML(unmarshal func(any) error) error {
	type fields Rollout // without this method
	*r = defaultRollout()
	return unmarshal((*fields)(r))
}
