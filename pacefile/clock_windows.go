package pacefile

import (
	"strconv"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

func bootID() string {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE,
		`SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters`, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	boots, _, err := key.GetIntegerValue("BootId")
	if err != nil {
		return ""
	}
	return strconv.FormatUint(boots, 10)
}

// interruptTime counts in 100 ns; the tick count would move in steps of 16 ms.
var interruptTime = windows.NewLazySystemDLL("api-ms-win-core-realtime-l1-1-1.dll").NewProc("QueryInterruptTimePrecise")

func uptime() (int64, error) {
	if err := interruptTime.Find(); err != nil {
		return 0, err
	}
	var units int64
	_, _, _ = interruptTime.Call(uintptr(unsafe.Pointer(&units))) // it returns nothing
	return units * 100, nil
}
