#include "model/role.h"

#include "common/text.h"

const char *const role_names[] = {
    [WIRE__ROLE__PYTHON] = "python",
    [WIRE__ROLE__RAY_DRIVER] = "ray-driver",
    [WIRE__ROLE__RAY_WORKER] = "ray-worker",
    [WIRE__ROLE__RAY_ACTOR] = "ray-actor",
    [WIRE__ROLE__RAY_INFRA] = "ray-infra",
    [WIRE__ROLE__DASK_SCHEDULER] = "dask-scheduler",
    [WIRE__ROLE__DASK_NANNY] = "dask-nanny",
    [WIRE__ROLE__DASK_WORKER] = "dask-worker",
    [WIRE__ROLE__PYTHON_HELPER] = "python-helper",
    [WIRE__ROLE__NON_PYTHON] = "non-python",
    [WIRE__ROLE__RAYLET] = "raylet",
    [WIRE__ROLE__ENGINE] = "engine",
    [WIRE__ROLE__DRIVER] = "driver",
    [WIRE__ROLE__LAUNCHER] = "launcher",
    [WIRE__ROLE__RANK] = "rank",
    [WIRE__ROLE__WORKER] = "worker",
    [WIRE__ROLE__LOADER] = "loader",
    [ROLE_COUNT] = "all",
    NULL,
};

const char *role_name(uint32_t role)
{
    return role < ROLE_COUNT ? role_names[role] : "unknown";
}

bool role_is_plain(uint32_t role)
{
    return role == WIRE__ROLE__PYTHON || role >= WIRE__ROLE__DRIVER;
}

bool role_can_have_a_rank(uint32_t role)
{
    return role == WIRE__ROLE__RANK || role == WIRE__ROLE__PYTHON ||
           role == WIRE__ROLE__RAY_WORKER || role == WIRE__ROLE__RAY_ACTOR ||
           role == WIRE__ROLE__RAY_DRIVER || role == WIRE__ROLE__DASK_WORKER;
}

Wire__Role role_from_name(const char *name)
{
    for (Wire__Role role = 0; role < ROLE_COUNT; role++)
        if (text_equal(name, role_names[role]))
            return role;
    return WIRE__ROLE__PYTHON;
}

bool role_is_infrastructure(Wire__Role role)
{
    return role == WIRE__ROLE__RAY_INFRA || role == WIRE__ROLE__DASK_NANNY ||
           role == WIRE__ROLE__PYTHON_HELPER || role == WIRE__ROLE__NON_PYTHON;
}

bool role_is_left_out(const char *name, unsigned include)
{
    Wire__Role role = role_from_name(name);
    return role_is_infrastructure(role) && !(include & ROLE_BIT(role));
}
bool role_is_central(Wire__Role role)
{
    return role == WIRE__ROLE__RAY_DRIVER || role == WIRE__ROLE__DASK_SCHEDULER;
}

bool role_runs_tasks(uint32_t role)
{
    return role == WIRE__ROLE__RAY_WORKER || role == WIRE__ROLE__DASK_WORKER;
}
