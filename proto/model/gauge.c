#include "model/gauge.h"

#include "common/clock.h"
#include "wire/message.h"

const struct gauge gauges[] = {
    [WIRE__GAUGE__CPU] = {"cpu", "CPU", UNIT_CORES},
    [WIRE__GAUGE__MEMORY] = {"memory", "memory", UNIT_BYTES},
    [WIRE__GAUGE__NETWORK_IN] = {"network_in", "network in", UNIT_BYTES_PER_SECOND},
    [WIRE__GAUGE__NETWORK_OUT] = {"network_out", "network out", UNIT_BYTES_PER_SECOND},
    [WIRE__GAUGE__LOOPBACK] = {"loopback", "loopback", UNIT_BYTES_PER_SECOND},
    [WIRE__GAUGE__DISK_READ] = {"disk_read", "disk read", UNIT_BYTES_PER_SECOND},
    [WIRE__GAUGE__DISK_WRITE] = {"disk_write", "disk write", UNIT_BYTES_PER_SECOND},
    [WIRE__GAUGE__CPU_PRESSURE] = {"cpu_pressure", "CPU pressure", UNIT_SHARE},
    [WIRE__GAUGE__MEMORY_PRESSURE] = {"memory_pressure", "memory pressure", UNIT_SHARE},
    [WIRE__GAUGE__IO_PRESSURE] = {"io_pressure", "I/O pressure", UNIT_SHARE},
    [WIRE__GAUGE__THROTTLED] = {"throttled", "CPU throttled", UNIT_SHARE},
    [WIRE__GAUGE__GPU_USE] = {"gpu_use", "use", UNIT_SHARE},
    [WIRE__GAUGE__GPU_MEMORY] = {"gpu_memory", "memory", UNIT_BYTES},
    [WIRE__GAUGE__GPU_POWER] = {"gpu_power", "power", UNIT_WATTS},
    [WIRE__GAUGE__MISSED_CPU] = {"missed_cpu", "CPU of ended children, not sampled", UNIT_CORES},
    [WIRE__GAUGE__GPU_SM_ACTIVITY] = {"gpu_sm_activity", "SM activity", UNIT_SHARE},
    [WIRE__GAUGE__GPU_TENSOR_ACTIVITY] = {"gpu_tensor_activity", "tensor activity", UNIT_SHARE},
    [WIRE__GAUGE__GPU_MEMORY_BANDWIDTH] = {"gpu_memory_bandwidth", "memory bandwidth", UNIT_SHARE},
    [WIRE__GAUGE__GPU_USE_BY_OTHERS] = {"gpu_use_by_others", "use", UNIT_SHARE},
};

const struct unit_style *gauge_style(Wire__Gauge gauge)
{
    static const struct unit_style styles[] = {
        [UNIT_CORES] = {"cores", 1e-3, "cores", 1e-3},
        [UNIT_BYTES] = {"bytes", KIB, "MiB", 1.0 / KIB},
        [UNIT_BYTES_PER_SECOND] = {"bytes_per_second", KIB, "MiB/s", 1.0 / KIB},
        [UNIT_SHARE] = {"share", 1e-3, "%", 0.1},
        [UNIT_WATTS] = {"watts", 1e-3, "W", 1e-3},
    };
    return &styles[gauges[gauge].unit];
}

Wire__Reading *reading_export(const struct reading *reading, int64_t origin_ns, struct arena *arena)
{
    Wire__Reading *message = message_create(&wire__reading__descriptor, arena);
    message->gauge = reading->gauge;
    message->process = reading->process + 1;
    message->device = reading->device;
    message->start_ms = (int32_t)((reading->start_ns - origin_ns) / MILLISECOND);
    message->length_ms = (reading->end_ns - origin_ns) / MILLISECOND - message->start_ms;
    message->value = reading->value;
    message->limit = reading->limit;
    return message;
}
