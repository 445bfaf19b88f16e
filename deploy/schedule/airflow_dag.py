"""For Airflow 3. The task's last line of output, and so its XCom, is the build's JSON."""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG("shardsmith", schedule="0 2 * * *", max_active_runs=1) as dag:
    BashOperator(
        task_id="build",
        bash_command="shardsmith build --config /etc/shardsmith.yaml --append --keep 7 --json",
    )
