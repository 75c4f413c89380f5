package platform

import (
	"errors"
	"io/fs"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// hive is the [Registry] of a real Windows.
type hive struct {
	top          registry.Key
	name, prefix string
	admin        string
}

func (h hive) Name(key string) string { return h.name + h.prefix + key }

// with opens a key for one operation.
func (h hive) with(operation, key string, rights uint32, use func(registry.Key) error) error {
	opened, err := registry.OpenKey(h.top, h.prefix+key, rights|registry.WOW64_64KEY)
	if err == nil {
		defer opened.Close()
		err = use(opened)
	}
	if err != nil {
		return &fs.PathError{Op: operation, Path: h.Name(key), Err: err}
	}
	return nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (h hive) Read(key string) (Key, error) {
	found := Key{Values: map[string]Value{}}
	err := h.with("read", key, registry.READ, func(opened registry.Key) (err error) {
		if found.Info, err = judge(windows.Handle(opened), windows.SE_REGISTRY_KEY, Public, h.admin); err != nil {
			return err
		}
		found.Type = Folder
		if found.Subkeys, err = opened.ReadSubKeyNames(0); err != nil {
			return err
		}
		slices.Sort(found.Subkeys)
		names, err := opened.ReadValueNames(0)
		for _, name := range names {
			if value, failed := readValue(opened, name); failed == nil {
				found.Values[name] = value
			} else {
				err = errors.Join(err, unlessMissing(failed))
			}
		}
		return err
	})
	if errors.Is(err, fs.ErrPermission) {
		return Key{Info: Info{Type: Folder, Faults: []Fault{Unreadable}}}, nil
	}
	return found, unlessMissing(err)
}

func readValue(key registry.Key, name string) (value Value, err error) {
	var size int
	if size, value.Type, err = key.GetValue(name, nil); err != nil || size == 0 {
		return value, err
	}
	if value.Type == StringValue {
		value.Text, _, err = key.GetStringValue(name)
		return value, err
	}
	value.Raw = make([]byte, size)
	_, _, err = key.GetValue(name, value.Raw)
	return value, err
}

func (h hive) Secure(key string) error {
	if created, _, err := registry.CreateKey(h.top, h.prefix+key, registry.QUERY_VALUE|registry.WOW64_64KEY); err == nil {
		_ = created.Close() // otherwise the next call says why, or the key is there with an ACL that it mends
	}
	security, err := windows.SecurityDescriptorFromString(keyDescriptor(h.admin))
	if err != nil {
		return err
	}
	set := func(rights uint32, parts windows.SECURITY_INFORMATION) error {
		return h.with("secure", key, rights, func(opened registry.Key) error {
			return windows.SetKernelObjectSecurity(windows.Handle(opened), parts, security)
		})
	}
	// The owner may always change the DACL, and the new DACL lets us change the owner.
	_ = set(windows.WRITE_OWNER, windows.OWNER_SECURITY_INFORMATION)
	if err := set(windows.WRITE_DAC, windows.DACL_SECURITY_INFORMATION|windows.PROTECTED_DACL_SECURITY_INFORMATION); err != nil {
		return err
	}
	return set(windows.WRITE_OWNER, windows.OWNER_SECURITY_INFORMATION)
}

func (h hive) Set(key, name string, value Value) error {
	return h.with("write", key, registry.SET_VALUE, func(opened registry.Key) error {
		if value.Type == StringValue {
			return opened.SetStringValue(name, value.Text)
		}
		encoded, err := windows.UTF16PtrFromString(name)
		if err != nil {
			return err
		}
		// x/sys has no call that restores a value of any type.
		status, _, _ := windows.NewLazySystemDLL("advapi32.dll").NewProc("RegSetValueExW").Call(uintptr(opened),
			uintptr(unsafe.Pointer(encoded)), 0, uintptr(value.Type), uintptr(unsafe.Pointer(unsafe.SliceData(value.Raw))), uintptr(len(value.Raw)))
		if status != 0 {
			return windows.Errno(status)
		}
		return nil
	})
}

func (h hive) Unset(key, name string) error {
	return unlessMissing(h.with("write", key, registry.SET_VALUE, func(opened registry.Key) error { return opened.DeleteValue(name) }))
}

func (h hive) Delete(key string) error {
	found, err := h.Read(key)
	for _, subkey := range found.Subkeys {
		err = errors.Join(err, h.Delete(key+`\`+subkey))
	}
	if err != nil {
		return err
	}
	return unlessMissing(h.with("delete", key, windows.DELETE, func(opened registry.Key) error { return registry.DeleteKey(opened, "") }))
}
