package script

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"example.com/policyd/guard/effect"
	"example.com/policyd/internal/slashpath"
)

// checkSystem records the hazards that follow from a program and its arguments alone.
func (c *command) checkSystem() {
	switch {
	case c.escalates():
		c.hazard(effect.Escalates)
	case c.writesDisk() && !c.hasArg("--help --version -whatif /?") && !c.namesOnlyAnImage():
		c.hazard(effect.WritesDisk)
	case c.stopsPolicyd():
		c.hazard(effect.StopsPolicyd)
	}
}

// hasArg reports whether any argument, in lower case, is in a list.
func (c *command) hasArg(list string) bool {
	return slices.ContainsFunc(c.Args, func(arg string) bool { return among(strings.ToLower(arg), list) })
}

func (c *command) mentions(text string) bool {
	return slices.ContainsFunc(c.Args, func(arg string) bool { return strings.Contains(strings.ToLower(arg), text) })
}

func (c *command) escalates() bool {
	switch c.Program {
	case "sudo", "sudoedit", "sudo-rs", "su", "doas", "pkexec", "run0", "runuser", "ksu", "dzdo", "pbrun", "gksudo", "kdesudo", "runas", "gsudo", "invoke-gsudo":
		return true
	case "osascript":
		return c.mentions("with administrator privileges")
	}
	return false
}

func (c *command) writesDisk() bool {
	family, _, _ := strings.Cut(strings.Replace(c.Program, "_", ".", 1), ".")
	switch family {
	case "mkfs", "mke2fs", "mkdosfs", "mkntfs", "mkswap", "newfs", "blkdiscard", "pvcreate", "diskpart", "cfdisk",
		"format-volume", "clear-disk", "initialize-disk", "remove-partition":
		return !slices.Equal(c.Args, []string{"-V"})
	case "fdisk", "sfdisk", "gdisk":
		return !parse(c.Args, "").has("-l --list -d --dump -J --json -s -v -V -h")
	case "sgdisk":
		return parse(c.Args, "").has("-Z --zap-all -z --zap -o --clear -n --new -d --delete -l --load-backup -R --replicate")
	case "parted":
		return c.hasArg("mklabel mktable mkpart rm resizepart")
	case "wipefs":
		o := parse(c.Args, "")
		return o.has("-a --all -o --offset") && !o.has("-n --no-act")
	case "badblocks":
		return parse(c.Args, "").has("-w")
	case "cryptsetup", "nvme":
		return c.hasArg("luksformat erase lukserase format sanitize")
	case "diskutil":
		return c.hasArg("erasedisk erasevolume reformat partitiondisk zerodisk randomdisk secureerase deletecontainer deletevolume")
	case "format":
		drive, _ := effect.SplitVolume(first(c.Args))
		return drive != ""
	}
	return false
}

// namesOnlyAnImage reports whether a disk tool is given an image file, and nothing that could be a device.
func (c *command) namesOnlyAnImage() (image bool) {
	for _, arg := range c.Args {
		if strings.Contains(arg, unknown) || strings.Contains(arg, "/dev/") || slashpath.Within(c.resolve(arg), "/dev") {
			return false
		}
		image = image || among(strings.ToLower(path.Ext(arg)), ".img .raw .iso .qcow2 .vhd .vhdx .ext2 .ext3 .ext4 .squashfs")
	}
	return image
}

func isDisk(name string) bool {
	device, ok := strings.CutPrefix(name, "/dev/")
	if ok {
		for prefix := range strings.SplitSeq("sd hd vd xvd nvme mmcblk disk rdisk mapper/ md dm- physicaldrive", " ") {
			if strings.HasPrefix(device, prefix) {
				return true
			}
		}
	}
	return false
}

// policydProcess is what a search for policyd's process or service prints: its name stands in for its id.
const policydProcess = "policyd\n"

func (c *command) namesPolicyd() bool { return c.hasArg("policyd policyd.exe") }

// asProcessSearch follows policyd's id to the program that would stop it.
func (c *command) asProcessSearch() bool {
	if !among(c.Program, "pgrep pidof get-process gps ps get-service gsv") || !c.namesPolicyd() {
		return false
	}
	c.stdout = policydProcess
	return true
}

func (c *command) stopsPolicyd() bool {
	switch c.Program {
	case "policyd":
		return c.hasArg("uninstall stop") && !c.mentions("--root") && !c.hasArg("-h --help")
	case "systemctl", "service", "sc", "net":
		return c.hasArg("stop disable mask kill edit delete config") && c.hasArg("policyd policyd.service")
	case "launchctl":
		return c.hasArg("bootout unload disable stop kill remove") && c.mentions("policyd")
	case "pkill", "killall", "taskkill", "stop-service", "spsv", "set-service", "remove-service", "stop-process", "spps", "kill":
		return (c.namesPolicyd() || c.stdin == policydProcess) && !c.hasArg("-0 -whatif")
	case "apt", "apt-get", "dpkg", "dnf", "yum", "zypper", "rpm", "winget":
		return c.hasArg("remove purge erase uninstall -r -e --remove --purge") && c.hasArg("policyd")
	case "defaults":
		return c.hasArg("write delete import") && c.hasArg("com.github.copilot")
	}
	return false
}

// isVital reports whether a path is, or is everything in, the root, a mounted disk, a system folder, a home or one of its standard folders.
func (c *command) isVital(name string) bool {
	if glob, qualifiers, found := strings.Cut(name, "*("); found && c.language == zsh && strings.Trim(qualifiers, "DN") == ")" {
		name = glob + "*" // these two leave nothing out
	}
	f := c.place.File(cmp.Or(effect.Whole(c.resolve(name)), "/"), effect.Write, true)
	drive, rest := effect.SplitVolume(cmp.Or(f.OnDrive, f.Path))
	if strings.HasPrefix(drive, "hk") {
		return false
	}
	if whole, ok := strings.CutPrefix(rest, "/system/volumes/data"); ok && (whole == "" || whole[0] == '/') { // where macOS really keeps /Users
		return c.isVital("/" + whole)
	}
	for disk := range strings.SplitSeq("/volumes/* /media/* /media/*/* /run/media/*/*", " ") {
		if mounted, _ := path.Match(disk, rest); mounted && !strings.Contains(rest, unknown) {
			return true
		}
	}
	const (
		system = "/ /bin /boot /dev /etc /home /lib /lib64 /mnt /opt /sbin /srv /usr /usr/bin /usr/lib /usr/local /usr/share /var /var/lib /cygdrive " +
			"/applications /library /private /system /users /volumes /windows /windows/system32 /programdata /program_files /program_files_(x86)"
		home = "~ ~/desktop ~/documents ~/downloads ~/movies ~/music ~/pictures ~/videos ~/onedrive ~/onedrive/desktop ~/onedrive/documents ~/dropbox " +
			"~/.config ~/.local ~/.local/share ~/.ssh ~/.gnupg ~/.aws ~/.kube ~/applications ~/library ~/library/application_support ~/library/preferences " +
			"~/library/keychains ~/library/mobile_documents ~/library/cloudstorage ~/appdata ~/appdata/local ~/appdata/locallow ~/appdata/roaming"
	)
	return among(strings.ReplaceAll(rest, " ", "_"), system) || among(strings.ReplaceAll(f.InHome, " ", "_"), home) || slashpath.Within(c.place.Home, f.Path)
}
