package lab

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// baseConfig keeps everything that an agent touches inside its node's folder.
const baseConfig = `
node: $NODE
kubeconfig: $NODE_DIR/kubeconfig
runDir: $NODE_DIR/run
stateDir: $NODE_DIR/state
bootIDFile: $NODE_DIR/boot_id
deviceConfig: {file: $NODE_DIR/device.json}
eve: {overrideFile: $NODE_DIR/override.json}
guard: {busAddress: "unix:path=$NODE_DIR/bus", unitDir: $NODE_DIR/units}
actions:
  reboot: [sh, $NODE_DIR/action.sh, reboot]
  shutdown: [sh, $NODE_DIR/action.sh, shutdown]
  stageUpdate: [sh, $NODE_DIR/action.sh, stage]
  activateUpdate: [sh, $NODE_DIR/action.sh, activate]
  osVersion: [cat, $NODE_DIR/os_version]
`

// Reconfigure rewrites the agent's configuration, with config in the place of
// the node's entry in Site.NodeConfig. The agent reads it at its next start.
func (n *Node) Reconfigure(config string) {
	expand := strings.NewReplacer("$NODE_DIR", n.Path(""), "$NODE", n.Name, "$LONGHORN_URL", n.lab.LonghornURL()).Replace
	text, err := mergeYAML(expand(baseConfig), expand(n.lab.site.Config), expand(config))
	n.lab.must(err)
	n.WriteFile("zedkube.yaml", text)
}

// mergeYAML lays each document over those before it. Mappings merge; all else replaces.
func mergeYAML(documents ...string) (string, error) {
	merged := &yaml.Node{Kind: yaml.MappingNode}
	for _, text := range documents {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return "", fmt.Errorf("the test's configuration: %w", err)
		}
		for _, root := range document.Content {
			if err := mergeNode(merged, root); err != nil {
				return "", err
			}
		}
	}
	text, err := yaml.Marshal(merged)
	return string(text), err
}

func mergeNode(into, from *yaml.Node) error {
	// A null would bring back the agent's defaults, which are the host's folders and commands.
	if from.Tag == "!!null" {
		return fmt.Errorf("line %d of the test's configuration unsets a key that the lab must set", from.Line)
	}
	if into.Kind != yaml.MappingNode || from.Kind != yaml.MappingNode {
		*into = *from
		return nil
	}
	for i := 0; i < len(from.Content); i += 2 {
		key := from.Content[i]
		value := from.Content[i+1]
		old := valueOf(into, key.Value)
		if old == nil {
			into.Content = append(into.Content, key, value)
			continue
		}
		if err := mergeNode(old, value); err != nil {
			return err
		}
	}
	return nil
}

func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}
