#include "unit.h"

#include "os/container.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define UID "7c2d1e9a-0b3f-4c55-9d0e-5a6b7c8d9e0f"
#define SLICE "kubepods-burstable-pod7c2d1e9a_0b3f_4c55_9d0e_5a6b7c8d9e0f.slice"

TEST(each_runtime_s_cgroup_gives_the_id)
{
    static const char *const texts[] = {
        "4:memory:/docker/" ID "\n0::/system.slice/containerd.service\n",
        "0::/system.slice/docker-" ID ".scope\n",
        "0::/system.slice/docker-" ID ".scope/system.slice/train.service\n",
        "0::/user.slice/user-1000.slice/user@1000.service/libpod-" ID ".scope/container\n",
        "0::/kubepods/burstable/pod" UID "/" ID "\n",
        "0::/kubepods.slice/kubepods-burstable.slice/" SLICE "/cri-containerd-" ID ".scope\n",
        "0::/kubepods.slice/kubepods-burstable.slice/" SLICE "/crio-" ID ".scope\n",
        "0::/system.slice/containerd.service/" SLICE ":cri-containerd:" ID "\n",
        "0::/../../" SLICE "/crio-" ID ".scope\n", // from another pod's cgroup namespace
        "5:rdma:/docker/" OUTER "\n4:cpu:/docker/" OUTER "/kubepods/" ID "\n0::/docker/" OUTER,
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct container container = {0};
        container_parse_cgroups(&container, texts[i]);
        assert_string_equal(container.id, "0123456789ab");
    }
}

TEST(other_cgroups_give_none)
{
    static const char *const texts[] = {
        "",
        "0::/\n",
        "0::/system.slice/slurmstepd.scope/job_12/step_0/user/task_0\n",
        "0::/kubepods/pod0123456789abcdef0123456789abcdef\n",
        ("0::/" ID "0\n"),
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct container container = {0};
        container_parse_cgroups(&container, texts[i]);
        assert_string_equal(container.id, "");
    }
}

TEST(only_the_kubelet_s_own_mount_names_the_container)
{
#define OTHERS                                                                            \
    "1 0 8:1 /var/lib/docker/containers/" ID "/hosts /etc/hosts rw - ext4 /dev/sda1 rw\n" \
    "2 0 8:1 /var/lib/kubelet/pods/" UID "/etc-hosts /etc/hosts rw - ext4 /dev/sda1 rw\n" \
    "3 0 8:1 /pods/abc/containers/data/2024-notes /data rw - ext4 /dev/sda1 rw\n"         \
    "4 0 8:1 /pods/abc/containers/" OUTER "/0a1b2c3d /long rw - ext4 /dev/sda1 rw\n"
    struct container container = {0};
    container_parse_mounts(&container, OTHERS);
    assert_string_equal(container.name, "");
    assert_string_equal(container.pod_uid, "");
    container_parse_mounts(&container,
                           OTHERS "5 0 8:1 /kubelet/pods/" UID "/containers/ray-head/0a1b2c3d "
                                  "/dev/termination-log rw - ext4 /dev/sda1 rw\n");
    assert_string_equal(container.name, "ray-head");
    assert_string_equal(container.pod_uid, UID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_runtime_s_cgroup_gives_the_id),
        cmocka_unit_test(other_cgroups_give_none),
        cmocka_unit_test(only_the_kubelet_s_own_mount_names_the_container),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
