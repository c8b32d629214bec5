//! Generated code. Each role has its own world, so that a component exports only the roles that it names.

wit_bindgen::generate!({ path: "../../wit", world: "base", generate_unused_types: true, additional_derives: [PartialEq] });

macro_rules! role {
    ($role:ident, $world:literal, $export:literal) => {
        pub mod $role {
            wit_bindgen::generate!({
                path: "../../wit",
                world: $world,
                pub_export_macro: true,
                export_macro_name: $export,
                additional_derives: [PartialEq],
                with: {
                    "launcher:plugin/types@0.1.0": crate::bindings::launcher::plugin::types,
                    "launcher:plugin/questions@0.1.0": crate::bindings::launcher::plugin::questions,
                },
            });
            pub use exports::launcher::plugin::$role as interface;
            pub fn implemented_by<T: interface::Guest>() {}
        }
    };
}

role!(cli_adapter, "cli-adapter-plugin", "export");
role!(api_adapter, "api-adapter-plugin", "export");
role!(classifier, "classifier-plugin", "export");
role!(input_box, "input-box-plugin", "export");
role!(hook, "hook-plugin", "export");
role!(commands, "commands-plugin", "export");
