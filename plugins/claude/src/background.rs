//! The work for which Claude Code stays after a `result`, and then calls the model again.

use launcher_sdk::Actions;
use launcher_sdk::json::{items, text};
use serde_json::Value;

struct Task {
    id: String,
    name: String,
}

#[derive(Default)]
pub struct Background {
    /// Commands, monitors and subagents.
    tasks: Vec<Task>,
    awaits_wakeup: bool,
    /// The tasks that the model itself asked to stop.
    dismissed: Vec<String>,
    /// How many jobs are scheduled in this process alone. Claude Code does not stay for them.
    cron_jobs: usize,
    was_used: bool,
}

impl Background {
    pub fn is_pending(&self) -> bool {
        !self.tasks.is_empty() || self.awaits_wakeup
    }

    /// Whether there has been any, so that the model may still have to be told how it ended.
    pub fn was_used(&self) -> bool {
        self.was_used
    }

    pub fn tasks_changed(&mut self, line: &Value, out: &mut Actions) {
        // An ambient task, such as a watcher, is not waited for.
        let awaited = items(&line["tasks"]).iter().filter(|task| task["ambient"] != true);
        self.tasks = awaited.map(|task| Task { id: text(&task["task_id"]).into(), name: name_of(task) }).collect();
        self.report(out);
    }

    /// Claude Code stops a task at its time limit, and on leaving. This line comes before the task leaves the list.
    pub fn task_ended(&mut self, line: &Value, out: &mut Actions) {
        let Some(task) = self.tasks.iter().find(|task| line["task_id"] == task.id) else { return };
        if line["status"] == "stopped" && !self.dismissed.contains(&task.id) {
            out.warn(format!("cut off by Claude Code: {}", task.name));
        }
    }

    pub fn tool_called(&mut self, name: &str, input: &Value) {
        if name == "TaskStop" {
            let id = input["task_id"].as_str().or(input["shell_id"].as_str());
            self.dismissed.extend(id.map(String::from));
        }
    }

    pub fn tool_succeeded(&mut self, name: &str, result: impl Fn() -> Value, out: &mut Actions) {
        match name {
            "ScheduleWakeup" => self.set_wakeup(result()["scheduledFor"].as_f64() > Some(0.0), out),
            "CronCreate" if result()["durable"] != true => self.cron_jobs += 1,
            "CronDelete" => self.cron_jobs = self.cron_jobs.saturating_sub(1),
            _ => {}
        }
    }

    pub fn set_wakeup(&mut self, scheduled: bool, out: &mut Actions) {
        self.awaits_wakeup = scheduled;
        self.report(out);
    }

    pub fn turn_ended(&self, out: &mut Actions) {
        if self.cron_jobs > 0 {
            out.warn("cut off by Claude Code: the jobs that it scheduled, which end with its process");
        }
    }

    fn report(&mut self, out: &mut Actions) {
        self.was_used |= self.is_pending();
        let wakeup = self.awaits_wakeup.then_some("a scheduled wake-up");
        out.pending(self.tasks.iter().map(|task| task.name.as_str()).chain(wakeup));
    }
}

fn name_of(task: &Value) -> String {
    let kind = match text(&task["task_type"]) {
        "local_bash" => "background command",
        "local_agent" => "subagent",
        _ => "background task",
    };
    format!("{kind} `{}`", text(&task["description"]))
}
