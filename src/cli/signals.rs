//! Ctrl-C and SIGTERM.

use std::sync::OnceLock;

use offcut::Cancel;

/// The switch that the first signal throws, so that jobs can clean up. A second signal ends the program at once.
pub fn cancel() -> Cancel {
    static CANCEL: OnceLock<Cancel> = OnceLock::new();
    CANCEL.get_or_init(install).clone()
}

fn install() -> Cancel {
    let cancel = Cancel::default();
    let (switch, mut asked) = (cancel.clone(), false);
    // Without a handler a signal ends the program as usual, which jobs are built to survive.
    let _ = ctrlc::set_handler(move || {
        if std::mem::replace(&mut asked, true) {
            std::process::exit(130);
        }
        // Cancelling talks to servers, and this thread must be free to hear the second signal.
        let switch = switch.clone();
        std::thread::spawn(move || switch.cancel());
    });
    cancel
}
