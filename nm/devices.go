package nm

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/resources"
)

var deviceName = regexp.MustCompile(`^[\w./:-]+$`)

// Offer adds a named resource to the node's capacity. It takes an amount, or a list of devices with
// commas between them, and after a lone one. A count of GPUs stands for the devices from 0 up.
func (c *Config) Offer(resource, text string) error {
	devices := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	amount := int64(len(devices))
	if !strings.Contains(text, ",") {
		var err error
		if amount, err = resources.ParseNamed(resource, text); err != nil {
			return fmt.Errorf("%w; or name devices, as in gpu=0,1 or, for one, gpu=0,", err)
		}
		devices = nil
		for i := range min(amount, limits.Devices+1) {
			if resource == resources.GPU {
				devices = append(devices, strconv.FormatInt(i, 10))
			}
		}
	} else if amount == 0 || resource == resources.Disk || resource == resources.Network {
		return fmt.Errorf("%.80q is no amount of %s, and no list of its devices", text, resource)
	}
	if err := limits.Check("the devices of one kind", len(devices), limits.Devices); err != nil {
		return err
	}
	for i, device := range devices {
		if len(device) > 255 || !deviceName.MatchString(device) || slices.Contains(devices[:i], device) {
			return fmt.Errorf("%.80q is listed twice, or cannot name a device: use letters, digits and _ . / : -", device)
		}
	}
	c.Capacity = c.Capacity.With(resource, amount)
	if delete(c.Devices, resource); devices != nil {
		if c.Devices == nil {
			c.Devices = map[string][]string{}
		}
		c.Devices[resource] = devices
	}
	return nil
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]`)

// deviceVariables returns those in which a container finds its devices.
func deviceVariables(resource string) []string {
	names := []string{"PLYARD_DEVICES_" + notInVariable.ReplaceAllString(strings.ToUpper(resource), "_")}
	if resource == resources.GPU {
		names = append(names, "CUDA_VISIBLE_DEVICES")
	}
	return names
}
