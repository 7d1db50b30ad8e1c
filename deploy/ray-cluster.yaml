# For `ray up`: a coordinator on the head, and an agent on each node. See docs/ray.md.
cluster_name: profiled
provider: {type: aws, region: us-west-2}
auth: {ssh_user: ubuntu}

# Ray's default machine image is too old for the wheel. This one also has Ray, which the
# setup_commands below would otherwise have to install, since they replace Ray's own.
docker:
  image: rayproject/ray:latest
  container_name: ray
  run_options: [--cap-add=SYS_PTRACE, --cap-add=DAC_READ_SEARCH]

file_mounts:
  ~/profcoord: dist # what deploy/package.sh has built
  ~/.config/profcoord/token: ~/.config/profcoord/token # what `profctl token` has made

setup_commands:
  - pip install --no-index --find-links ~/profcoord profcoord

# Under Yama an agent needs root, or else profcoord.ray.profile() in the job.
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
  - setsid --fork profcoord --nodes 10 --sample-gpu 5 >>~/profcoord.log 2>&1 </dev/null
  - &agent >-
    sudo "$(dirname "$(command -v profagent)")/../share/profcoord/bootstrap.sh"
    "${RAY_HEAD_IP:-localhost}" --token-file ~/.config/profcoord/token --user "$(id -u)" || true

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
  - *agent
