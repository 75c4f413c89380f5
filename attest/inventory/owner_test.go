package inventory

import (
	"strings"
	"testing"
)

func TestTheOwnerIsKept(t *testing.T) {
	for console, text := range map[string]string{
		"Intune":        "Device name,Ownership,Serial number,Primary user display name,Primary user UPN\npc,Corporate,AB1,The Lab,lab@example.com\n",
		"Graph":         "deviceName,managedDeviceOwnerType,serialNumber,userPrincipalName\npc,company,AB1,lab@example.com\n",
		"Jamf":          "Computer Name,Serial Number,Full Name,Email Address\npc,AB1,The Lab,lab@example.com\n",
		"a spreadsheet": "Name;Serial; OWNER \npc;AB1; lab@example.com \nPC;ab1;another\n",
	} {
		list, err := Parse(strings.NewReader(text))
		if want := (Machine{Name: "pc", Serial: "AB1", Owner: "lab@example.com"}); err != nil || list.Count != 1 || list.Machines[0] != want {
			t.Errorf("%s: %+v, %v", console, list, err)
		}
	}
	if _, err := Parse(strings.NewReader("Name,Serial,Owner\n,,lab\n")); err == nil {
		t.Error("an owner alone was taken for a machine")
	}
	list, err := Parse(strings.NewReader("Name,Owner\npc,x" + strings.Repeat("é", 5000) + "\n"))
	if err != nil || list.Machines[0].Owner != "x"+strings.Repeat("é", 255) {
		t.Errorf("a long owner: %v", err)
	}
}
