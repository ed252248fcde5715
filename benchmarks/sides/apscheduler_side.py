"""APScheduler's side: a scheduler on a SQLite job store that starts, does one thing, and exits."""

import sys
import threading
import time
from datetime import UTC, datetime

from apscheduler.events import EVENT_JOB_ERROR, EVENT_JOB_EXECUTED
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler

PROMPT = "Look at the build, and say what has changed since the last time. ".ljust(200, "x")


def add_job(trigger, **when):
    options = {"input": PROMPT, "text": True, "capture_output": True, "check": True}
    scheduler.add_job(
        "subprocess:run", trigger, args=[["cat"]], kwargs=options, misfire_grace_time=None, **when
    )


def idle():
    scheduler.resume()


def add(jobs=1):
    for _ in range(int(jobs)):
        add_job("interval", days=30)


def add_due():
    add_job("date", run_date=datetime.now(UTC))


def deliver():
    done = threading.Event()
    scheduler.add_listener(lambda _: done.set(), EVENT_JOB_EXECUTED | EVENT_JOB_ERROR)
    scheduler.resume()
    if not done.wait(30):
        sys.exit("no job ran")
    scheduler.pause()


def list_jobs():
    jobs = scheduler.get_jobs()
    print("\n".join(f"{j.id} {j.trigger} {j.next_run_time} {j.kwargs['input']}" for j in jobs))


def add_rate(jobs):
    add()
    start = time.perf_counter()
    add(jobs)
    print(int(jobs) / (time.perf_counter() - start))


store = SQLAlchemyJobStore(url=f"sqlite:///{sys.argv[2]}")
scheduler = BackgroundScheduler(jobstores={"default": store})
scheduler.start(paused=True)
globals()[sys.argv[1]](*sys.argv[3:])
scheduler.shutdown()
