//! Sets the linker flags of the Node addon.

fn main() {
    napi_build::setup();
    moorline_layout::group_hot_functions();
}
