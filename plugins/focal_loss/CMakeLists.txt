tenon_add_plugin(focal_loss focal_loss.c)
tenon_bundle_plugin(focal_loss)
