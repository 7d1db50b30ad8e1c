STEP_DECORATORS_DESC = [("profcoord", ".profcoord_decorator.ProfcoordDecorator")]
