package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plyard/plyard/nm"
)

func TestANodesResourcesAreAmountsOrDevices(t *testing.T) {
	for text, want := range map[string]string{
		"gpu=2":                             "2 gpu map[gpu:[0 1]]",
		"gpu=3, 1":                          "2 gpu map[gpu:[3 1]]",
		"gpu=3,":                            "1 gpu map[gpu:[3]]",
		"gpu=3,,fpga=/dev/a,/dev/b,seats=9": "2 fpga, 1 gpu, 9 seats map[fpga:[/dev/a /dev/b] gpu:[3]]",
		"disk=1t, network=10Gbit":           "1TiB disk, 10Gbit network map[]",
		"gpu=0":                             "for one, gpu=0,",
		"gpu=0,0":                           `"0" is listed twice`,
		"gpu=a;b,":                          "cannot name a device",
		"gpu=,":                             "no list of its devices",
		"disk=1,2":                          "no amount of disk",
		"gpu=9999999999":                    "limit on the devices of one kind",
		"gpu":                               "such as gpu=2",
	} {
		var c nm.Config
		err := offer(&c, text)
		if got := fmt.Sprint(c.Capacity, " ", c.Devices, " ", err); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}
